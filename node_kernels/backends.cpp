#include "node_kernels/backends.hpp"

#include <fmt/ranges.h>

#include "node_kernels/cuda/module.hpp"
#include "node_kernels/host/host_backend.hpp"
#include "node_kernels/sunway/backend.hpp"
#include "src/fail.hpp"

namespace meshla {

std::vector<std::string> backend_names() {
  std::vector<std::string> names{"host", "sunway"};
  if (cuda::is_built()) names.emplace_back("cuda");
  return names;
}

std::shared_ptr<Backend> make_backend(std::string_view name, const BackendOptions& options) {
  if (name == "cuda") return cuda::make_backend(options);
  if (name == "sunway") return std::make_shared<sunway::MeshBackend>(sunway::mesh_options(options));
  require(name == "host", "there is no backend '{}' in this build, which has: {}", name,
          fmt::join(backend_names(), ", "));
  return host::make_backend(options);
}

}  // namespace meshla

#include "node_kernels/cuda/module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "node_kernels/cuda/cusolver_peer.hpp"
#include "node_kernels/cuda/cusparse_peer.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

/// A function of the module lib<name>.so, which lies beside libmeshla and then stays loaded.
void* load_function(std::string_view name, const char* function) {
  static const char in_this_library = 0;
  Dl_info library{};
  dladdr(&in_this_library, &library);
  const auto path =
      std::filesystem::path(library.dli_fname).replace_filename(fmt::format("lib{}.so", name));
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const address = module == nullptr ? nullptr : dlsym(module, function);
  if (address == nullptr) fail(Error::Kind::resource, "CUDA cannot be loaded: {}", dlerror());
  return address;
}

}  // namespace

bool is_built() { return MESHLA_HAS_CUDA; }

std::shared_ptr<Backend> make_backend(const BackendOptions& options) {
  if (!is_built()) fail(Error::Kind::resource, "this meshla was built without CUDA");
  const auto make = reinterpret_cast<decltype(&meshla_cuda_new_backend)>(
      load_function("meshla_cuda", "meshla_cuda_new_backend"));
  return std::shared_ptr<Backend>(make(options));
}

void copy_on_device(const void* from, void* to, std::size_t bytes) {
  static const auto copy = reinterpret_cast<decltype(&meshla_cuda_copy)>(
      load_function("meshla_cuda", "meshla_cuda_copy"));
  copy(from, to, bytes);
}

std::unique_ptr<CusolverPeer> make_cusolver_peer(const CusolverPeer::Task& task) {
  const auto make = reinterpret_cast<decltype(&meshla_cusolver_new_peer)>(
      load_function("meshla_cusolver", "meshla_cusolver_new_peer"));
  return std::unique_ptr<CusolverPeer>(make(task));
}

std::unique_ptr<CusparsePeer> make_cusparse_peer(const CusparsePeer::Task& task) {
  const auto make = reinterpret_cast<decltype(&meshla_cusparse_new_peer)>(
      load_function("meshla_cusparse", "meshla_cusparse_new_peer"));
  return std::unique_ptr<CusparsePeer>(make(task));
}

}  // namespace meshla::cuda

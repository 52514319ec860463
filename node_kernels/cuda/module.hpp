#pragma once

#include <memory>

#include "meshla/backend.hpp"

// All that needs CUDA's libraries is in modules that are loaded on demand, so that libmeshla also
// runs where they are missing.
namespace meshla::cuda {

/// Whether this build has the modules.
bool is_built();

/// Throws a resource error that names the cause if there is no GPU to run on.
std::shared_ptr<Backend> make_backend(const BackendOptions& options);

/// What the module meshla_cuda exports. The caller owns the result.
extern "C" [[gnu::visibility("default")]] Backend* meshla_cuda_new_backend(const BackendOptions&);

/// cudaMemcpy within the device that this thread used last, which `meshla bench` compares against.
/// It is done when it returns.
void copy_on_device(const void* from, void* to, std::size_t bytes);
extern "C" [[gnu::visibility("default")]] void meshla_cuda_copy(const void* from, void* to,
                                                                std::size_t bytes);

}  // namespace meshla::cuda

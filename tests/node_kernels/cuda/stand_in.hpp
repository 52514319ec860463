#pragma once

#include <memory>

#include "meshla/backend.hpp"

namespace meshla::test {

/// The CUDA backend's own kernels and launch logic on a simulated GPU of five multiprocessors. The
/// host backend supplies the memory, and takes the place of cuBLAS.
std::shared_ptr<Backend> make_cuda_stand_in();

}  // namespace meshla::test

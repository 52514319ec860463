#include "node_kernels/cuda/module.hpp"
#include "node_kernels/cuda/runtime.hpp"

namespace meshla::cuda {

void meshla_cuda_copy(const void* from, void* to, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice), "copying on the GPU");
  check(cudaDeviceSynchronize(), "copying on the GPU");
}

}  // namespace meshla::cuda

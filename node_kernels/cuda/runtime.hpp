#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <map>
#include <string_view>

#include "node_kernels/cuda/stream.hpp"

namespace meshla::cuda {

/// These throw a resource error that names the task.
void check(cudaError_t status, std::string_view task);
void check(cublasStatus_t status, std::string_view task);

/// The one that the calling thread used last.
int current_device();

constexpr cudaDataType data_type(bool is_single, bool is_complex) {
  if (is_single) return is_complex ? CUDA_C_32F : CUDA_R_32F;
  return is_complex ? CUDA_C_64F : CUDA_R_64F;
}

/// Memory that outlives the runtime, as a static matrix does, is left to the end of the process.
Memory allocate_on(int device, std::size_t bytes);
Memory allocate_pinned(int device, std::size_t bytes);

struct Stream::State {
  /// Priorities are CUDA's: the lower goes first.
  State(int device_index, int priority);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { release(); }

  /// The calling thread may be new, or may have used another device meanwhile.
  void select() const { check(cudaSetDevice(device), "selecting the GPU"); }
  void copy(View<const std::byte> from, View<std::byte> to, cudaMemcpyKind kind) const;
  void finish() const { check(cudaStreamSynchronize(handle), "work on the GPU"); }

  int device;
  int multiprocessors = 0;
  bool has_clusters = false;
  cudaStream_t handle = nullptr;
  cudaEvent_t event = nullptr;
  cublasHandle_t blas = nullptr;
  std::map<const void*, int> cluster_limits;

 private:
  void release() const;
};

}  // namespace meshla::cuda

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

#include "node_kernels/cuda/cuda_kernels.hpp"
#include "node_kernels/cuda/module.hpp"
#include "node_kernels/cuda/runtime.hpp"
#include "node_kernels/cuda/sparse/kernels.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

std::string version_name(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

int driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

int choose_device(int rank_on_node) {
  if (driver_version() == 0) fail(Error::Kind::resource, "this machine has no CUDA driver");
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for a GPU");
  return rank_on_node % count;
}

cudaDeviceProp checked_properties(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "asking about the GPU");
  if (properties.major < 8) {
    fail(Error::Kind::resource, "the GPU {} is sm_{}{}, and meshla needs sm_80 or later",
         properties.name, properties.major, properties.minor);
  }
  check(cudaSetDevice(device), "selecting the GPU");
  return properties;
}

int highest_priority() {
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "asking about the GPU");
  return highest;
}

class CudaQueue final : public Queue {
 public:
  CudaQueue(int device, int priority) : state_(device, priority), kernels_(Stream(state_)) {}

  void wait_for(Queue& other) override {
    if (&other == this) return;
    const Stream::State& source = dynamic_cast<CudaQueue&>(other).state_;
    source.select();
    check(cudaEventRecord(source.event, source.handle), "recording an event");
    check(cudaStreamWaitEvent(state_.handle, source.event), "waiting for an event");
  }

  void finish() override { state_.finish(); }

  /// TF32 is what the tensor cores make of single precision.
  void allow_rough_products(bool allowed) const {
    cublasSetMathMode(state_.blas, allowed ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
  }

 private:
  AllKernels all_kernels() override { return kernels_.all(); }
  AllSparseKernels all_sparse_kernels() override { return sparse_kernels_.all(); }

  void upload_bytes(View<const std::byte> from, View<std::byte> to) override {
    Stream(state_).upload(from, to);
  }

  void download_bytes(View<const std::byte> from, View<std::byte> to) override {
    state_.copy(from, to, cudaMemcpyDeviceToHost);
    finish();
  }

  Stream::State state_;
  KernelSet kernels_;
  SparseKernelSet sparse_kernels_{kernels_.launcher()};
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int device)
      : device_(device),
        properties_(checked_properties(device)),
        queue_(device, 0),
        priority_queue_(device, highest_priority()) {}

  std::string name() const override { return "cuda"; }

  Facts facts() const override {
    return {{"device", fmt::format("{}: {}", device_, properties_.name)},
            {"architecture", fmt::format("sm_{}{}", properties_.major, properties_.minor)},
            {"multiprocessors", fmt::to_string(properties_.multiProcessorCount)},
            {"cuda", fmt::format("{}, driver {}", version_name(CUDART_VERSION),
                                 version_name(driver_version()))}};
  }

  bool host_accessible() const override { return false; }
  bool has_cuda_memory() const override { return true; }
  Index column_alignment() const override { return 128; }
  Memory allocate(std::size_t bytes) override { return allocate_on(device_, bytes); }
  Memory allocate_staging(std::size_t bytes) override { return allocate_pinned(device_, bytes); }

  std::size_t available_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaSetDevice(device_), "selecting the GPU");
    check(cudaMemGetInfo(&free, &total), "asking for the free GPU memory");
    return free;
  }

  /// By its address, since ranks may be shown different devices under the same number.
  int memory_pool() const override {
    return 1 +
           ((properties_.pciDomainID << 8 | properties_.pciBusID) << 5 | properties_.pciDeviceID);
  }

  void allow_rough_products(bool allowed) override {
    queue_.allow_rough_products(allowed);
    priority_queue_.allow_rough_products(allowed);
  }

  Queue& queue() override { return queue_; }
  Queue& priority_queue() override { return priority_queue_; }

 private:
  int device_;
  cudaDeviceProp properties_;
  CudaQueue queue_;
  CudaQueue priority_queue_;
};

}  // namespace

Backend* meshla_cuda_new_backend(const BackendOptions& options) {
  return new CudaBackend(choose_device(options.rank_on_node));
}

}  // namespace meshla::cuda

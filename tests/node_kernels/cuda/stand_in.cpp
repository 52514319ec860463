#include "tests/node_kernels/cuda/stand_in.hpp"

#include <cstring>

#include "node_kernels/cuda/cuda_kernels-inl.hpp"
#include "node_kernels/cuda/sparse/kernels-inl.hpp"
#include "node_kernels/host/host_backend.hpp"
#include "tests/node_kernels/cuda/simt.hpp"

namespace meshla::cuda {

struct Stream::State {
  std::shared_ptr<Backend> host = host::make_backend({});
};

int Stream::multiprocessors() const { return simulated_multiprocessors; }
int Stream::cluster_limit(const void* /*entry*/, int /*threads*/) const {
  return simulated_cluster_limit;
}

Memory Stream::allocate(std::size_t bytes) { return state_.host->allocate(bytes); }
void Stream::launch(const Launch& launch) { simulate(launch); }
void Stream::clear(void* first, std::size_t bytes) { std::memset(first, 0, bytes); }
void Stream::upload(View<const std::byte> from, View<std::byte> to) {
  state_.host->queue().upload(from, to);
}

template <Scalar T>
void Stream::gemm(const Product<T>& product, Index count, Index step) {
  for (Index k = 0; k < count; ++k) {
    const Index first = k * step;
    const Product<T> p =
        product.block({first, first + product.c.rows()}, {first, first + product.c.cols()});
    state_.host->queue().kernels<T>().gemm(p.alpha, p.op_a, p.a, p.op_b, p.b, p.beta, p.c, {});
  }
}

}  // namespace meshla::cuda

namespace meshla::test {
namespace {

/// It is its own queue, which runs each call before returning.
class StandIn final : public Backend, Queue {
 public:
  std::string name() const override { return "cuda_on_cpu"; }
  Facts facts() const override { return {{"device", "simulated"}}; }
  bool host_accessible() const override { return true; }
  Memory allocate(std::size_t bytes) override { return state_.host->allocate(bytes); }
  Memory allocate_staging(std::size_t bytes) override { return allocate(bytes); }
  std::size_t available_memory() const override { return state_.host->available_memory(); }
  int memory_pool() const override { return 0; }
  Queue& queue() override { return *this; }
  Queue& priority_queue() override { return *this; }

 private:
  void wait_for(Queue& /*other*/) override {}
  void finish() override {}
  AllKernels all_kernels() override { return kernels_.all(); }
  AllSparseKernels all_sparse_kernels() override { return sparse_kernels_.all(); }
  void upload_bytes(View<const std::byte> from, View<std::byte> to) override {
    state_.host->queue().upload(from, to);
  }
  void download_bytes(View<const std::byte> from, View<std::byte> to) override {
    upload_bytes(from, to);
  }

  cuda::Stream::State state_;
  cuda::KernelSet kernels_{cuda::Stream(state_)};
  cuda::SparseKernelSet sparse_kernels_{kernels_.launcher()};
};

}  // namespace

std::shared_ptr<Backend> make_cuda_stand_in() { return std::make_shared<StandIn>(); }

}  // namespace meshla::test

#pragma once

#include <cstddef>

#include "meshla/backend.hpp"
#include "node_kernels/common/product.hpp"

namespace meshla::cuda {

struct Launch {
  /// What the blocks may assume of each other.
  enum class Crew {
    /// Nothing: they start as the device has room.
    independent,
    /// They all run at once, and can write to each other's shared memory.
    cluster,
    /// They all run at once.
    cooperative,
  };

  /// From entry_of<Kernel>().
  const void* entry;
  /// The kernel object, which is copied.
  const void* kernel;
  Index blocks;
  int threads;
  Crew crew = Crew::independent;
};

/// A CUDA stream and cuBLAS, as the kernels need them. It is not a virtual interface: the module
/// and the tests' stand-in for a GPU each define it for themselves.
class Stream {
 public:
  struct State;

  explicit Stream(State& state) : state_(state) {}

  int multiprocessors() const;
  /// The most blocks of a kernel in one cluster, or 1 on a device without clusters.
  int cluster_limit(const void* entry, int threads) const;

  Memory allocate(std::size_t bytes);
  void launch(const Launch& launch);
  /// The source may be reused once the call returns.
  void upload(View<const std::byte> from, View<std::byte> to);
  void clear(void* first, std::size_t bytes);

  /// All of the product, whatever its mask; and then of the others like it, if any, that lie `step`
  /// rows and columns apart down the diagonal of a larger one.
  template <Scalar T>
  void gemm(const Product<T>& product, Index count = 1, Index step = 0);

 private:
  State& state_;
};

}  // namespace meshla::cuda

#pragma once

#include <cstddef>

#include "meshla/backend.hpp"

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

/// c = alpha op_a(a) op_b(b) + beta c
template <Scalar T>
struct Product {
  T alpha;
  Op op_a;
  View<const T> a;
  Op op_b;
  View<const T> b;
  T beta;
  View<T> c;

  Index depth() const { return op_cols(op_a, a); }

  Product block(Range rows, Range cols) const {
    const Range all{0, depth()};
    return {alpha,
            op_a,
            op_block(op_a, a, rows, all),
            op_b,
            op_block(op_b, b, all, cols),
            beta,
            c.block(rows, cols)};
  }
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

  template <Scalar T>
  void gemm(const Product<T>& product);
  /// One triangle of a product whose second factor is the transpose of the first.
  template <std::floating_point T>
  void syrk(Uplo uplo, const Product<T>& product);

 private:
  State& state_;
};

}  // namespace meshla::cuda

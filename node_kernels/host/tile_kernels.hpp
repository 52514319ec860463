#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <vector>

#include "meshla/kernels.hpp"
#include "node_kernels/common/product.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla::host {

/// One thread's room for the operands of a product, reordered as the inner loop reads them.
struct PackingSpace {
  /// Of a: this block stays in the second-level cache.
  std::span<std::byte> left;
  std::span<std::byte> right;
};

/// Into the second-level cache, which can wait for more lines at once than the first.
[[gnu::always_inline]] inline void prefetch_far(const void* address) {
  __builtin_prefetch(address, 0, 2);
}

/// The widest blocks that the leaves below take.
inline constexpr Index triangular_leaf_width = 64;
inline constexpr Index cholesky_leaf_width = 64;
inline constexpr Index lu_leaf_width = 8;
inline constexpr Index qr_leaf_width = 8;

/// The SIMD kernels of one target, each for one thread and as its namesake in Kernels.
template <Scalar T>
struct TileKernels {
  /// Needs a depth and an alpha that are not zero, and a beta of 0 or 1.
  void (*gemm)(const Product<T>&, const PackingSpace&);
  void (*triangular)(recursive::Triangular, Side, Triangle, View<const T> a, View<T> b);
  void (*lu)(Pivoting, View<T> a, Pivots, Breakdown);
  void (*cholesky)(Uplo, View<T> a, Breakdown);
  void (*qr)(View<T> v, View<T> r, View<T> t);
  void (*transpose)(Op, View<const T> from, View<T> to);
  void (*magnitudes)(const T* from, Index count, T* to);
  void (*line_norms)(LineNorm, Lines, View<const T> a, const Mask&, Real<T>* norms);

  /// The first of the rows with the largest |re| + |im|.
  Index (*find_largest)(const T* x, Range rows);
  void (*divide)(T divisor, T* x, Range rows);
  /// a -= x w^T
  void (*subtract_outer_product)(const T* x, const T* w, View<T> a, Range rows);
};

struct SimdTarget {
  std::string name;
  std::tuple<TileKernels<float>, TileKernels<double>, TileKernels<std::complex<float>>,
             TileKernels<std::complex<double>>>
      kernels;
  /// Runs multiply-adds on registers, and returns how many FP64 operations that was.
  double (*spin)(Index rounds);
};

/// Those that this processor has, best first.
[[gnu::visibility("default")]] const std::vector<SimdTarget>& supported_targets();

}  // namespace meshla::host

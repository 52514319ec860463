#pragma once

#include "meshla/sparse_kernels.hpp"
#include "node_kernels/host/tile_kernels.hpp"

namespace meshla::host {

struct SparseLayout;
struct Stage;

/// The arguments of SparseBlock::multiply, and the matrix.
template <Scalar T>
struct ProductCall {
  const SparseLayout* layout;
  const T* values;
  const T* stage;
  T alpha;
  const T* x;
  T beta;
  T* y;
  Probe<T> probe;
};

/// The SIMD kernels of one target, each for one thread and as its namesake in SparseKernels. They
/// allocate nothing.
template <Scalar T>
struct SparseTiles {
  void (*sweep)(VectorShape, std::span<const Update<T>>, std::span<const Dot<T>>, T* sums);
  void (*combine)(VectorShape, PerSample<T> alpha, View<const T> a, const T* x, PerSample<T> beta,
                  T* y);
  /// sums += A^H x
  void (*add_inner_products)(VectorShape, View<const T> a, const T* x, T* sums);
  /// Some of the places of a stage, which is aligned to cache lines.
  void (*fill_stage)(const Stage&, Range places, const T* x, T* to);
  /// On the rows of some windows. `scratch` has room for the rows of one.
  void (*multiply)(const ProductCall<T>&, Range windows, T* scratch);
};

template <Scalar T>
[[gnu::visibility("default")]] const SparseTiles<T>& sparse_tiles(const SimdTarget& target);

}  // namespace meshla::host

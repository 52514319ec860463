#pragma once

#include "node_kernels/common/recursive.hpp"
#include "node_kernels/sunway/kernels/layout.hpp"

// Operations on main memory, each of which runs on the mesh. Those with a namesake in Kernels do as
// it does. One with nothing to do launches nothing.
namespace meshla::sunway {

template <Scalar T>
struct MeshBlas {
  Mesh& mesh;
  /// Whether Level-2 products get their fastest plan, however slow it is to emulate.
  bool tunes_level_2 = false;

  // gemm.cpp
  void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
            const Mask& mask) const;

  // triangular.cpp
  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) const;
  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) const;

  // row_swaps.cpp
  void swap_rows(Pivots pivots, Direction direction, View<T> a) const;

  // streaming.cpp
  void fill(T value, View<T> a, const Mask& mask) const;
  void copy(Op op, View<const T> from, View<T> to, const Mask& mask) const;
  void convert(View<const OtherPrecision<T>> from, View<T> to) const;
  void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                 View<T> to) const;
  void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) const;
  void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) const;
  void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) const;
  void divide(View<T> a, T divisor) const;

  // reductions.cpp
  void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                  Real<T>* norms) const;
  /// These two are for one column, of any length.
  Candidate<T> largest(View<const T> x) const;
  Real<T> norm(View<const T> x) const;
};

}  // namespace meshla::sunway

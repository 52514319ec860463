#pragma once

#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {

/// CPE_BLAS: LAPACK's routines, on the management core, with each BLAS call sent to the mesh. It is
/// the baseline, and its unblocked routines also stream the panels that no scratchpads can hold.
/// No matrix has more columns than rows, and Cholesky is in the lower triangle.
template <Scalar T>
struct CpeBlas {
  MeshBlas<T> blas;

  void getf2(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) const;
  void potf2(View<T> a, Breakdown breakdown) const;
  /// The scalars tau go on the diagonal of `t`.
  void geqr2(View<T> a, View<T> t) const;
  /// Completes the upper triangle of `t`.
  void larft(View<T> v, View<T> t) const;

  void getrf(Index block, View<T> a, Pivots pivots, Breakdown breakdown) const;
  void potrf(Index block, View<T> a, Breakdown breakdown) const;
  void geqrf(Index block, bool form_last_t, View<T> a, T* tau) const;

 private:
  void larfb(View<const T> v, View<const T> t, View<T> c, View<T> work) const;
};

}  // namespace meshla::sunway

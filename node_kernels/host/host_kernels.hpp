#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/host/team.hpp"
#include "node_kernels/host/tile_kernels.hpp"

namespace meshla::host {

/// Shares each call among the threads, and recurses down to the tile kernels.
template <Scalar T>
class HostKernels final : public Kernels<T> {
 public:
  HostKernels(const SimdTarget& target, const Team& team)
      : tile_(std::get<TileKernels<T>>(target.kernels)), team_(team) {}

  void fill(T value, View<T> a, const Mask& mask) override;
  void copy(Op op, View<const T> from, View<T> to, const Mask& mask) override;
  void convert(View<const OtherPrecision<T>> from, View<T> to) override;
  void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                 View<T> to) override;
  Index transposition_workspace(Index rows, Index cols, Index ld) const override;
  void transpose_in_place(Op op, View<T> a, std::byte* workspace) override;
  void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) override;
  void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) override;
  void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) override;
  void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                  Real<T>* norms) override;
  void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
            const Mask& mask) override;
  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) override;
  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) override;
  void swap_rows(Pivots pivots, Direction direction, View<T> a) override;
  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) override;
  void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) override;
  void qr(View<T> v, View<T> r, View<T> t) override;

 private:
  /// Calls body(j, rows) for the rows of each column that are in the mask, if any.
  template <class Body>
  void for_each_column(View<T> a, const Mask& mask, Body body) const;
  /// For a small c and a long sum.
  void gemm_by_slices(const Product<T>& product, Index threads);
  void triangular(recursive::Triangular task, Side side, Triangle triangle, View<const T> a,
                  View<T> b);

  const TileKernels<T>& tile_;
  const Team& team_;
};

}  // namespace meshla::host

#pragma once

#include "node_kernels/sunway/kernels/mesh_blas.hpp"
#include "node_kernels/sunway/kernels/panels.hpp"

namespace meshla::sunway {

/// The backend's kernels. Factorizations recurse down to panels that fit the scratchpads.
template <Scalar T>
class MeshKernels final : public Kernels<T> {
 public:
  /// While `partition` is empty, each panel's is chosen by its shape.
  MeshKernels(Mesh& mesh, const std::optional<Partition>& partition)
      : blas_{mesh}, partition_(partition) {}

  void fill(T value, View<T> a, const Mask& mask) override { blas_.fill(value, a, mask); }
  void copy(Op op, View<const T> from, View<T> to, const Mask& mask) override {
    blas_.copy(op, from, to, mask);
  }
  void convert(View<const OtherPrecision<T>> from, View<T> to) override { blas_.convert(from, to); }
  void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                 View<T> to) override {
    blas_.copy_runs(from, rows, cols, to);
  }
  void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) override {
    blas_.add(alpha, x, beta, y, mask);
  }
  void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) override {
    blas_.map(f, from, to, mask);
  }
  void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) override {
    blas_.scale(row_factors, col_factors, a);
  }
  void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                  Real<T>* norms) override {
    blas_.line_norms(norm, lines, a, mask, norms);
  }
  void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
            const Mask& mask) override {
    blas_.gemm(alpha, op_a, a, op_b, b, beta, c, mask);
  }
  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    blas_.trsm(side, triangle, a, b);
  }
  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    blas_.trmm(side, triangle, a, b);
  }
  void swap_rows(Pivots pivots, Direction direction, View<T> a) override {
    blas_.swap_rows(pivots, direction, a);
  }

  Index transposition_workspace(Index rows, Index cols, Index ld) const override;
  void transpose_in_place(Op op, View<T> a, std::byte* workspace) override;
  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) override;
  void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) override;
  void qr(View<T> v, View<T> r, View<T> t) override;

 private:
  std::optional<MeshPanels<T>> panels_for(Factorization factorization, Index rows,
                                          Index cols) const;
  Index leaf_width(Factorization factorization, Index rows, Index cols) const;

  MeshBlas<T> blas_;
  const std::optional<Partition>& partition_;
};

}  // namespace meshla::sunway

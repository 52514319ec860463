#pragma once

#include <optional>
#include <span>
#include <vector>

#include "apps/reference/library.hpp"
#include "meshla/matrix.hpp"

namespace meshla::reference {

/// Throws an input error if 32-bit integers cannot index `entries` on one rank.
void require_indexable(double entries);

/// ScaLAPACK's IPIV and TAU: this rank's part of each, spread like a matrix's rows or columns.
struct LocalPivots {
  std::vector<int> rows;
};

template <Scalar T>
struct LocalTau {
  std::vector<T> values;
};

/// ScaLAPACK on a BLACS grid with the ranks and the shape of a grid on the host backend. It works
/// right in the memory of that grid's matrices, so it gets the padding and the huge pages that
/// meshla does. Operands come from `matrix`, or are leading blocks of such; calls are collective.
template <Scalar T>
class Scalapack {
 public:
  Scalapack(const Library& library, const Grid& host_grid, Index block);
  Scalapack(const Scalapack&) = delete;
  Scalapack& operator=(const Scalapack&) = delete;
  ~Scalapack();

  const Grid& grid() const { return grid_; }
  Layout layout() const { return {block_, block_}; }
  /// All zeros.
  Matrix<T> matrix(Index rows, Index cols) const;

  /// c = alpha op_a(a) op_b(b) + beta c
  void multiply(T alpha, Op op_a, const ConstMatrixRef<T>& a, Op op_b, const ConstMatrixRef<T>& b,
                T beta, const MatrixRef<T>& c) const;
  /// y = alpha op(x) + beta y
  void add(T alpha, Op op, const ConstMatrixRef<T>& x, T beta, const MatrixRef<T>& y) const;
  /// to = op(from), where op is not none.
  void transpose(Op op, const ConstMatrixRef<T>& from, const MatrixRef<T>& to) const;
  /// b = inverse(U) b, where U is the upper triangle of `a`.
  void solve_upper(const ConstMatrixRef<T>& a, const MatrixRef<T>& b) const;

  // As their namesakes in meshla/factor.hpp. The factorizations allocate nothing, so that they can
  // be timed: `pivots` and `tau` come from the conversions below, and factor_qr needs reserve_qr.
  void factor_lu(const MatrixRef<T>& a, LocalPivots& pivots) const;
  void swap_rows(LocalPivots& pivots, const MatrixRef<T>& b) const;
  void solve_lu(const ConstMatrixRef<T>& factors, LocalPivots& pivots, const MatrixRef<T>& b) const;
  std::optional<Index> factor_cholesky(const MatrixRef<T>& a, Uplo uplo) const;
  void solve_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, const MatrixRef<T>& b) const;
  void reserve_qr(const MatrixRef<T>& a);
  void factor_qr(const MatrixRef<T>& a, LocalTau<T>& tau);
  /// c = Q^H c. The diagonal of `factors` is changed and put back.
  void apply_q_adjoint(const MatrixRef<T>& factors, const LocalTau<T>& tau, const MatrixRef<T>& c);
  /// Overwrites the reflectors with as many columns of Q.
  void form_q(const MatrixRef<T>& reflectors, const LocalTau<T>& tau);

  /// Between meshla's form and ScaLAPACK's, for the factors of `a`. Steps left out do nothing.
  LocalPivots local_pivots(const ConstMatrixRef<T>& a, std::span<const Index> pivots = {}) const;
  LocalTau<T> local_tau(const ConstMatrixRef<T>& a, std::span<const T> tau = {}) const;
  std::vector<Index> global_pivots(const ConstMatrixRef<T>& a, const LocalPivots& pivots) const;
  std::vector<T> global_tau(const ConstMatrixRef<T>& a, const LocalTau<T>& tau) const;

 private:
  Descriptor describe(const ConstMatrixRef<T>& a) const;
  template <class Call>
  void reserve(Call call);
  template <class Call>
  void run_in_workspace(Call call);

  const Blacs& blacs_;
  const Routines<T>& routines_;
  Grid grid_;
  Index block_;
  int system_handle_;
  int context_;
  Memory work_;
  int work_size_ = 0;
};

}  // namespace meshla::reference

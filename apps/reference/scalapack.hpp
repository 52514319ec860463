#pragma once

#include <functional>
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
  /// One triangle of c = a a^H + c
  void add_hermitian_product(Uplo uplo, const ConstMatrixRef<T>& a, const MatrixRef<T>& c) const;
  /// to = from, where `to` is a matrix of `other`, which has the same ranks.
  void redistribute(const ConstMatrixRef<T>& from, const Scalapack& other,
                    const MatrixRef<T>& to) const;
  /// b = inverse(A) b, where A is one triangle of `a`. The second looks for a zero pivot first.
  void solve_triangular(Uplo uplo, const ConstMatrixRef<T>& a, const MatrixRef<T>& b) const;
  void solve_if_regular(Uplo uplo, const ConstMatrixRef<T>& a, const MatrixRef<T>& b) const;

  // As their namesakes in meshla/factor.hpp. `pivots` and `tau` come from the conversions below.
  void factor_lu(const MatrixRef<T>& a, LocalPivots& pivots) const;
  void swap_rows(LocalPivots& pivots, const MatrixRef<T>& b) const;
  void solve_lu(const ConstMatrixRef<T>& factors, LocalPivots& pivots, const MatrixRef<T>& b) const;
  void factor_and_solve_lu(const MatrixRef<T>& a, LocalPivots& pivots, const MatrixRef<T>& b) const;
  std::optional<Index> factor_cholesky(const MatrixRef<T>& a, Uplo uplo) const;
  void solve_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, const MatrixRef<T>& b) const;
  void factor_and_solve_cholesky(Uplo uplo, const MatrixRef<T>& a, const MatrixRef<T>& b) const;
  void invert_cholesky(Uplo uplo, const MatrixRef<T>& factor) const;
  void invert_triangular(Uplo uplo, const MatrixRef<T>& a) const;

  // These take workspace.
  void invert_lu(const MatrixRef<T>& factors, LocalPivots& pivots);
  void factor_qr(const MatrixRef<T>& a, LocalTau<T>& tau);
  void solve_least_squares(const MatrixRef<T>& a, const MatrixRef<T>& b);
  /// c = Q^H c. The diagonal of `factors` is changed and put back.
  void apply_q_adjoint(const MatrixRef<T>& factors, const LocalTau<T>& tau, const MatrixRef<T>& c);
  /// Overwrites the reflectors with as many columns of Q.
  void form_q(const MatrixRef<T>& reflectors, const LocalTau<T>& tau);
  /// In `call`, those only ask for their workspace. From then on they never ask, so that they can
  /// be timed.
  void reserve_for(const std::function<void()>& call);

  // The factorizations of the LAPACK under it, on a grid of one rank. The last takes workspace.
  void lapack_lu(const MatrixRef<T>& a, LocalPivots& pivots) const;
  void lapack_cholesky(const MatrixRef<T>& a, Uplo uplo) const;
  void lapack_qr(const MatrixRef<T>& a, LocalTau<T>& tau);

  /// Between meshla's form and ScaLAPACK's, for the factors of `a`. Steps left out do nothing.
  LocalPivots local_pivots(const ConstMatrixRef<T>& a, std::span<const Index> pivots = {}) const;
  LocalTau<T> local_tau(const ConstMatrixRef<T>& a, std::span<const T> tau = {}) const;
  std::vector<Index> global_pivots(const ConstMatrixRef<T>& a, const LocalPivots& pivots) const;
  std::vector<T> global_tau(const ConstMatrixRef<T>& a, const LocalTau<T>& tau) const;

 private:
  Descriptor describe(const ConstMatrixRef<T>& a) const;
  /// Takes the arguments WORK, LWORK and INFO.
  using WorkspaceCall = std::function<void(T* work, int size, int& info)>;
  void reserve(const WorkspaceCall& call);
  void run_in_workspace(const WorkspaceCall& call);

  const Blacs& blacs_;
  const Routines<T>& routines_;
  Grid grid_;
  Index block_;
  int system_handle_;
  int context_;
  Memory work_;
  int work_size_ = 0;
  std::vector<int> integer_work_{0};
  enum class Asking { each_time, only, never } asking_ = Asking::each_time;
};

}  // namespace meshla::reference

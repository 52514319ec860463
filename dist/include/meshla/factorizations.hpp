#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "meshla/factor.hpp"

// Factorizations that own their factors: `auto x = lu(std::move(a)).solve(b)`. Pass `clone(a)` to
// keep the matrix. A solve throws a numerical error if the factorization broke down, but it neither
// scales nor checks its answer: solver.hpp does.
namespace meshla {

template <Scalar T>
class Factorization {
 public:
  /// As LAPACK stores them.
  ConstMatrixRef<T> factors() const { return factors_; }
  /// The first column with a zero pivot, or for Cholesky, with one that is not positive.
  std::optional<Index> breakdown() const { return breakdown_; }
  /// Gives the storage back, for another use.
  Matrix<T> release() && { return std::move(factors_); }

 protected:
  explicit Factorization(Matrix<T> a) : factors_(std::move(a)) {}

  Matrix<T> factors_;
  std::optional<Index> breakdown_;
};

/// P A = L U, for any shape. Solves and rcond need a square matrix.
template <Scalar T>
class Lu : public Factorization<T> {
 public:
  explicit Lu(Matrix<T> a, Pivoting pivoting = Pivoting::partial);

  /// The x with op(A) x = b.
  Matrix<T> solve(const ConstMatrixRef<T>& b, Op op = Op::none) const;
  Real<T> rcond() const;

  /// The 1-norm of A.
  Real<T> matrix_norm() const { return norm_; }
  /// Step j swapped rows j and pivots()[j].
  const std::vector<Index>& pivots() const { return pivots_; }
  Matrix<T> l() const;
  Matrix<T> u() const;

 private:
  Real<T> norm_;
  std::vector<Index> pivots_;
};

/// A = L U with U = L^H, for the Hermitian matrix that has one triangle stored in `a`.
template <Scalar T>
class Cholesky : public Factorization<T> {
 public:
  explicit Cholesky(Matrix<T> a, Uplo uplo = Uplo::lower);

  /// The x with op(A) x = b.
  Matrix<T> solve(const ConstMatrixRef<T>& b, Op op = Op::none) const;
  Real<T> rcond() const;

  /// The 1-norm of A.
  Real<T> matrix_norm() const { return norm_; }
  Matrix<T> l() const { return factor(Uplo::lower); }
  Matrix<T> u() const { return factor(Uplo::upper); }

 private:
  Matrix<T> factor(Uplo wanted) const;

  Uplo uplo_;
  Real<T> norm_;
};

/// A = Q R, for any shape. Solves and rcond need at least as many rows as columns.
template <Scalar T>
class Qr : public Factorization<T> {
 public:
  explicit Qr(Matrix<T> a);

  /// The x that minimizes |A x - b|, or with another `op`, the least x with op(A) x = b. So a wide
  /// system has the minimum-norm solution `qr(adjoint(a)).solve(b, Op::adjoint)`.
  Matrix<T> solve(const ConstMatrixRef<T>& b, Op op = Op::none) const;
  /// That of R.
  Real<T> rcond() const;

  const std::vector<T>& tau() const { return tau_; }
  /// The thin factors: Q has min(m, n) columns, and R as many rows.
  Matrix<T> q() const;
  Matrix<T> r() const;

 private:
  ConstMatrixRef<T> square_r() const;

  std::vector<T> tau_;
};

template <Scalar T>
Lu<T> lu(Matrix<T> a, Pivoting pivoting = Pivoting::partial) {
  return Lu<T>(std::move(a), pivoting);
}

template <Scalar T>
Cholesky<T> cholesky(Matrix<T> a, Uplo uplo = Uplo::lower) {
  return Cholesky<T>(std::move(a), uplo);
}

template <Scalar T>
Qr<T> qr(Matrix<T> a) {
  return Qr<T>(std::move(a));
}

/// A new matrix that holds the conjugate transpose of `a`.
template <Scalar T>
Matrix<T> adjoint(const ConstMatrixRef<T>& a);

}  // namespace meshla

#include "meshla/factorizations.hpp"

#include <algorithm>

#include "dist/call.hpp"
#include "meshla/blas.hpp"
#include "meshla/condition.hpp"
#include "meshla/norms.hpp"
#include "src/fail.hpp"

namespace meshla {
namespace {

// The entries of `a` in the mask, and zeros.
template <Scalar T>
Matrix<T> part_of(const ConstMatrixRef<T>& a, const Mask& mask) {
  Matrix<T> part(a.grid(), a.rows(), a.cols(), layout_of(a));
  add(1, a, 0, part, mask);
  return part;
}

template <Scalar T>
Matrix<T> upper_trapezoid(const ConstMatrixRef<T>& a) {
  return part_of(a.row_block({0, std::min(a.rows(), a.cols())}), Mask::upper());
}

template <Scalar T>
Matrix<T> conjugated(const ConstMatrixRef<T>& a) {
  Matrix<T> result(a.grid(), a.rows(), a.cols(), layout_of(a));
  redistribute(adjoint(a), result, Op::transpose);
  return result;
}

// A^T x = b is A^H conj(x) = conj(b).
template <Scalar T, class Factored>
Matrix<T> solve_transposed(const Factored& factors, const ConstMatrixRef<T>& b) {
  if constexpr (Complex<T>) return conjugated(factors.solve(conjugated(b), Op::adjoint));
  return factors.solve(b, Op::adjoint);
}

// `b` above zeros, laid out as the factors, which is where solves are fastest.
template <Scalar T>
Matrix<T> start_solve(const Factorization<T>& factorization, const ConstMatrixRef<T>& b, Op op,
                      std::string_view cause_of_breakdown) {
  const ConstMatrixRef<T> a = factorization.factors();
  require(b.rows() == op_rows(op, a), "the system has {} rows, but the right-hand side has {}",
          op_rows(op, a), b.rows());
  if (const std::optional<Index> column = factorization.breakdown()) {
    fail(Error::Kind::numerical, "cannot solve: {} at column {}", cause_of_breakdown, *column + 1);
  }
  Matrix<T> x(a.grid(), a.rows(), b.cols(), layout_of(a));
  redistribute(b, x.row_block({0, b.rows()}));
  return x;
}

constexpr std::string_view not_positive_definite = "the matrix is not positive definite";

}  // namespace

template <Scalar T>
Matrix<T> adjoint(const ConstMatrixRef<T>& a) {
  Matrix<T> result(a.grid(), a.cols(), a.rows(), {a.col_axis().block(), a.row_axis().block()});
  redistribute(a, result, Op::adjoint);
  return result;
}

template <Scalar T>
Lu<T>::Lu(Matrix<T> a, Pivoting pivoting)
    : Factorization<T>(std::move(a)), norm_(norm(Norm::one, this->factors_)) {
  LuInfo info = factor_lu(this->factors_, pivoting);
  pivots_ = std::move(info.pivots);
  this->breakdown_ = info.zero_pivot;
}

template <Scalar T>
Matrix<T> Lu<T>::solve(const ConstMatrixRef<T>& b, Op op) const {
  const ConstMatrixRef<T> a = this->factors();
  require_square(a, "a solve with LU");
  Matrix<T> x = start_solve(*this, b, op, "LU met a zero pivot");
  solve_lu(op, a, pivots_, x);
  return x;
}

template <Scalar T>
Real<T> Lu<T>::rcond() const {
  return this->breakdown_ ? 0 : rcond_lu(this->factors_, pivots_, norm_);
}

template <Scalar T>
Matrix<T> Lu<T>::l() const {
  Matrix<T> l = part_of(this->factors_.col_block({0, std::ssize(pivots_)}), Mask::strictly_lower());
  fill(1, l, Mask::diagonal());
  return l;
}

template <Scalar T>
Matrix<T> Lu<T>::u() const {
  return upper_trapezoid(this->factors_);
}

template <Scalar T>
Cholesky<T>::Cholesky(Matrix<T> a, Uplo uplo)
    : Factorization<T>(std::move(a)),
      uplo_(uplo),
      norm_(hermitian_norm(Norm::one, uplo, this->factors_)) {
  this->breakdown_ = factor_cholesky(this->factors_, uplo);
}

template <Scalar T>
Matrix<T> Cholesky<T>::solve(const ConstMatrixRef<T>& b, Op op) const {
  if (op == Op::transpose) return solve_transposed(*this, b);
  Matrix<T> x = start_solve(*this, b, op, not_positive_definite);
  solve_cholesky(uplo_, this->factors_, x);
  return x;
}

template <Scalar T>
Real<T> Cholesky<T>::rcond() const {
  return this->breakdown_ ? 0 : rcond_cholesky(uplo_, this->factors_, norm_);
}

template <Scalar T>
Matrix<T> Cholesky<T>::factor(Uplo wanted) const {
  if (this->breakdown_) {
    fail(Error::Kind::numerical, "there is no Cholesky factor: {} at column {}",
         not_positive_definite, *this->breakdown_ + 1);
  }
  Matrix<T> stored = part_of(this->factors_, Mask::triangle(uplo_));
  if (wanted == uplo_) return stored;
  return adjoint(stored);
}

template <Scalar T>
Qr<T>::Qr(Matrix<T> a) : Factorization<T>(std::move(a)), tau_(factor_qr(this->factors_)) {
  this->breakdown_ = first_zero_on_diagonal(this->factors_);
}

template <Scalar T>
ConstMatrixRef<T> Qr<T>::square_r() const {
  const ConstMatrixRef<T> a = this->factors();
  require(a.rows() >= a.cols(),
          "the QR factors of a wide matrix ({} x {}) cannot solve with it: factor its adjoint",
          a.rows(), a.cols());
  return a.row_block({0, a.cols()});
}

template <Scalar T>
Matrix<T> Qr<T>::solve(const ConstMatrixRef<T>& b, Op op) const {
  if (op == Op::transpose) return solve_transposed(*this, b);
  const ConstMatrixRef<T> r = square_r();
  Matrix<T> x = start_solve(*this, b, op, "R has a zero on its diagonal");
  solve_qr(op, this->factors_, tau_, x);
  if (op == Op::adjoint) return x;
  return clone(x.row_block({0, r.rows()}));
}

template <Scalar T>
Real<T> Qr<T>::rcond() const {
  const ConstMatrixRef<T> r = square_r();
  return this->breakdown_ ? 0 : rcond_triangular(Uplo::upper, r);
}

template <Scalar T>
Matrix<T> Qr<T>::q() const {
  const ConstMatrixRef<T> a = this->factors();
  Matrix<T> q(a.grid(), a.rows(), std::ssize(tau_), layout_of(a));
  form_q(a, tau_, q);
  return q;
}

template <Scalar T>
Matrix<T> Qr<T>::r() const {
  return upper_trapezoid(this->factors_);
}

#define INSTANTIATE(T)        \
  template class Lu<T>;       \
  template class Cholesky<T>; \
  template class Qr<T>;       \
  template Matrix<T> adjoint(const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

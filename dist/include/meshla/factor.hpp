#pragma once

#include <optional>
#include <span>
#include <vector>

#include "meshla/matrix.hpp"

// Factorizations in place, stored as LAPACK stores them, and the steps that use such factors. What
// they return is the same on every rank. factorizations.hpp wraps them in objects.
namespace meshla {

struct LuInfo {
  /// Step j swapped rows j and pivots[j].
  std::vector<Index> pivots;
  /// The first column whose pivot is exactly zero.
  std::optional<Index> zero_pivot;
};

/// P a = L U, for any shape.
template <Scalar T>
LuInfo factor_lu(const MatrixRef<T>& a, Pivoting pivoting = Pivoting::partial);

/// As factor_lu with partial pivoting, but leaves what is below the diagonal undefined, which saves
/// swapping it. That serves a system [A b] that is solved once. Returns the first zero pivot.
template <Scalar T>
std::optional<Index> reduce_to_upper(const MatrixRef<T>& a);

/// b = P b, or going backward, P^T b. No pivot lies above its step.
template <Scalar T>
void swap_rows(std::span<const Index> pivots, Direction direction, const MatrixRef<T>& b);

/// b = inverse(op(a)) b, from the result of factor_lu on a square matrix.
template <Scalar T>
void solve_lu(Op op, const ConstMatrixRef<T>& factors, std::span<const Index> pivots,
              const MatrixRef<T>& b);

/// a = L L^H or U^H U; the other triangle is left alone. Returns the first column at which `a`
/// turns out not to be positive definite, if any.
template <Scalar T>
std::optional<Index> factor_cholesky(const MatrixRef<T>& a, Uplo uplo = Uplo::lower);

/// b = inverse(a) b, from the result of factor_cholesky.
template <Scalar T>
void solve_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, const MatrixRef<T>& b);

/// a = Q R, for any shape. Returns LAPACK's tau, one scalar for each reflector.
template <Scalar T>
std::vector<T> factor_qr(const MatrixRef<T>& a);

/// c = op(Q) c or c op(Q), where Q is the square matrix made of the first tau.size() reflectors.
/// For complex scalars op is none or adjoint.
template <Scalar T>
void apply_q(Side side, Op op, const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau,
             const MatrixRef<T>& c);

/// Sets `q` to the first q.cols() columns of Q. It may be `factors` itself.
template <Scalar T>
void form_q(const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau, const MatrixRef<T>& q);

/// From the result of factor_qr on an m x n matrix with m >= n, in a `b` of m rows. With op none,
/// the top n rows become the least-squares solution, and the others have the norm of its residual.
/// With adjoint, the top n rows hold the right-hand side, and all become the solution of least
/// norm.
template <Scalar T>
void solve_qr(Op op, const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau,
              const MatrixRef<T>& b);

/// Solves op(a) x = b for any shape as LAPACK's gels does: b has the rows of a's longer side, and a
/// is left with its QR factors, or its LQ factors if it is wide. Returns the first zero on their
/// diagonal, if any, and then there is no solution.
template <Scalar T>
std::optional<Index> solve_least_squares(Op op, const MatrixRef<T>& a, const MatrixRef<T>& b);

/// The first column that has an exact zero on the diagonal, if any.
template <Scalar T>
std::optional<Index> first_zero_on_diagonal(const ConstMatrixRef<T>& a);

// Inverses, in place. Each returns first_zero_on_diagonal, and changes nothing if there is one.

/// Of one triangle; the other is left alone.
template <Scalar T>
std::optional<Index> invert_triangular(Uplo uplo, Diagonal diagonal, const MatrixRef<T>& a);

/// Of the matrix that factor_lu factored.
template <Scalar T>
std::optional<Index> invert_lu(const MatrixRef<T>& factors, std::span<const Index> pivots);

/// Of the matrix that factor_cholesky factored, in the same triangle.
template <Scalar T>
std::optional<Index> invert_cholesky(Uplo uplo, const MatrixRef<T>& factor);

}  // namespace meshla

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

/// b = P b, or going backward, P^T b.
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

/// Sets `q`, which does not overlap `factors`, to the first q.cols() columns of Q.
template <Scalar T>
void form_q(const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau, const MatrixRef<T>& q);

}  // namespace meshla

#pragma once

#include <functional>
#include <span>

#include "meshla/matrix.hpp"

// Estimates of 1 / (|A| |inverse(A)|) in the 1-norm, from a few solves, as LAPACK makes them. They
// are at least the true value, and seldom three times it. They are 0 if a solve overflows or meets
// a NaN, and 1 for an empty matrix. `norm` is the 1-norm of A before it was factored.
namespace meshla {

template <Scalar T>
Real<T> rcond_lu(const ConstMatrixRef<T>& factors, std::span<const Index> pivots, Real<T> norm);

template <Scalar T>
Real<T> rcond_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, Real<T> norm);

/// For one triangle of a square matrix, such as the R of QR.
template <Scalar T>
Real<T> rcond_triangular(Uplo uplo, const ConstMatrixRef<T>& a);

/// Sets b = inverse(op(A)) b, where op is none or adjoint.
template <Scalar T>
using InverseOperator = std::function<void(Op op, const MatrixRef<T>& b)>;

/// For any square A. `like` gives the order, the grid and the layout, and is not read.
template <Scalar T>
Real<T> estimate_rcond(const ConstMatrixRef<T>& like, Real<T> norm,
                       const Given<InverseOperator<T>>& inverse);

}  // namespace meshla

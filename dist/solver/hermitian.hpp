#pragma once

#include <vector>

#include "dist/solver/scaling.hpp"

namespace meshla {

/// The real parts of the diagonal of a square matrix, on every rank.
template <Scalar T>
std::vector<Real<T>> real_diagonal(const ConstMatrixRef<T>& a);

/// The same factors for rows and columns, which bring the diagonal near 1.
template <Scalar T>
Scaling<T> symmetric_scaling(std::vector<Real<T>> diagonal);

/// Whether the scaled `a` equals its adjoint, up to the rounding that a computed matrix has. Stops
/// at the first panel that does not.
template <Scalar T>
bool is_hermitian(const ConstMatrixRef<T>& a, const Scaling<T>& scaling);

}  // namespace meshla

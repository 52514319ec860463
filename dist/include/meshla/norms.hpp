#pragma once

#include <vector>

#include "meshla/matrix.hpp"

// Results are the same on every rank. A NaN among the entries that count gives a NaN, and nothing
// overflows or underflows unless the result does. An empty matrix has norm 0.
namespace meshla {

enum class Norm {
  one,        ///< The largest column sum of magnitudes.
  infinity,   ///< The largest row sum of magnitudes.
  frobenius,  ///< The root of the sum of squares.
  max,        ///< The largest magnitude.
};

/// The norm of the entries in the mask: Mask::upper() gives that of a triangular matrix.
template <Scalar T>
Real<T> norm(Norm which, const ConstMatrixRef<T>& a, const Mask& mask = {});

/// The norm of the Hermitian or symmetric matrix that has one triangle stored in `a`.
template <Scalar T>
Real<T> hermitian_norm(Norm which, Uplo uplo, const ConstMatrixRef<T>& a);

/// The norm of each row or each column, over the entries in the mask.
template <Scalar T>
std::vector<Real<T>> line_norms(LineNorm which, Lines lines, const ConstMatrixRef<T>& a,
                                const Mask& mask = {});

}  // namespace meshla

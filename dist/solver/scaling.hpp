#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "meshla/matrix.hpp"

namespace meshla {

/// A factor for each row or column of a matrix, the same on every rank. Empty stands for ones.
template <Scalar T>
using Factors = std::vector<Real<T>>;

/// The scaled matrix has the entries rows[i] * a(i, j) * cols[j].
template <Scalar T>
struct Scaling {
  Factors<T> rows{};
  Factors<T> cols{};
};

/// The power of two, so that scaling rounds nothing, which brings a size to [1, 2) or as near as
/// the exponent range of R allows. A size of zero gets the factor 1.
template <std::floating_point R>
R factor_for(double size) {
  constexpr int range = std::numeric_limits<R>::max_exponent - 2;
  return size > 0 ? std::ldexp(R{1}, -std::clamp(std::ilogb(size), -range, range)) : 1;
}

template <std::floating_point R>
std::vector<R> factors_for(std::vector<R> sizes);

template <Scalar T>
void scale(const Scaling<T>& scaling, const MatrixRef<T>& a);

/// Copies and scales in one pass over memory, between matrices with the same layout. Outside the
/// mask, `to` is left undefined. If the precisions differ, scaling comes first.
template <Scalar T, Scalar To>
void copy_scaled(const Scaling<T>& scaling, const ConstMatrixRef<T>& from, const MatrixRef<To>& to,
                 const Mask& mask = {});

/// Scales each column of `a` by its largest entry, and returns the factors.
template <Scalar T>
Factors<T> equilibrate_columns(const MatrixRef<T>& a);

}  // namespace meshla

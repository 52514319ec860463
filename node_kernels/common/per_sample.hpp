#pragma once

#include <algorithm>

#include "meshla/sparse_kernels.hpp"

namespace meshla {

/// Whether every sample masks the operand, which then need not be read.
template <Scalar T>
bool all_zero(PerSample<T> coefficients) {
  return std::all_of(coefficients.begin(), coefficients.end(), [](T c) { return c == T(0); });
}

}  // namespace meshla

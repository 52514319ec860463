#pragma once

#include <cmath>

#include "meshla/scalar.hpp"

namespace meshla {

/// |re| + |im|, as LAPACK takes it for bounds: within a factor of sqrt(2) of |x|, and far quicker.
template <Scalar T>
Real<T> magnitude(T x) {
  if constexpr (Complex<T>) {
    return std::abs(x.real()) + std::abs(x.imag());
  } else {
    return std::abs(x);
  }
}

template <Scalar T>
bool is_finite(T x) {
  return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
}

}  // namespace meshla

#pragma once

#include <cmath>

#include "meshla/view.hpp"

namespace meshla::sunway {

template <Scalar T>
struct Reflector {
  T tau;
  /// What becomes of the diagonal entry.
  T beta;
};

/// LAPACK's larfg: turns column j of a panel, below the diagonal, into a Householder vector.
template <Scalar T, class Panel>
Reflector<T> make_reflector(Panel& a, Index j) {
  using R = Real<T>;
  const Range below{j + 1, a.rows()};
  T alpha = a.entry(j, j);
  const R rest = a.norm(below, j);
  if (rest == 0 && std::imag(alpha) == 0) return {0, alpha};

  // Near the ends of the range of numbers, the column is first brought away from them.
  constexpr R tiny = std::numeric_limits<R>::min() / epsilon<T>;
  R size = a.scalars().hypotenuse(alpha, rest);
  const R unit = size < tiny ? tiny : size > 1 / tiny ? 1 / tiny : 1;
  if (unit != 1) {
    a.divide(below, j, unit);
    alpha /= unit;
    size = a.scalars().hypotenuse(alpha, a.norm(below, j));
  }
  const R beta = -std::copysign(size, std::real(alpha));
  a.divide(below, j, alpha - beta);
  return {a.scalars().quotient(beta - alpha, beta), beta * unit};
}

}  // namespace meshla::sunway

#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>

namespace meshla {

/// Sizes, indices and offsets. Indices count from 0.
using Index = std::int64_t;

template <class T>
concept Complex = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || Complex<T>;

template <Scalar T>
using Real = decltype(std::real(T{}));

/// The spacing of numbers at 1: 2^-52 in double precision.
template <Scalar T>
inline constexpr Real<T> epsilon = std::numeric_limits<Real<T>>::epsilon();

/// Unlike std::conj, keeps real numbers real.
template <Scalar T>
constexpr T conjugate(T x) {
  if constexpr (Complex<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace meshla

/// Explicit instantiation is the one job that templates cannot do for themselves.
#define MESHLA_FOR_EACH_SCALAR(INSTANTIATE) \
  INSTANTIATE(float)                        \
  INSTANTIATE(double)                       \
  INSTANTIATE(std::complex<float>)          \
  INSTANTIATE(std::complex<double>)

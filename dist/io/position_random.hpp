#pragma once

#include <cstdint>

#include "meshla/scalar.hpp"

// Random numbers that depend on a position alone, so that no grid changes them.
namespace meshla {

/// Number `position` of the SplitMix64 stream that starts at `state` (Steele, Lea and Flood, 2014).
constexpr std::uint64_t splitmix(std::uint64_t state, Index position) {
  std::uint64_t z = state + (static_cast<std::uint64_t>(position) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// In [-1/2, 1/2), exactly, so that single precision gets the leading digits of double.
template <std::floating_point R>
R centered_fraction(std::uint64_t bits) {
  constexpr int digits = std::numeric_limits<R>::digits;
  constexpr R unit = R{1} / (Index{1} << digits);
  return static_cast<R>(static_cast<Index>(bits >> (64 - digits))) * unit - R{0.5};
}

/// Each column is a stream of its own.
template <Scalar T>
T random_entry(std::uint64_t key, Index row, Index col) {
  const std::uint64_t bits = splitmix(splitmix(key, col), row);
  if constexpr (Complex<T>) {
    return {centered_fraction<Real<T>>(bits), centered_fraction<Real<T>>(splitmix(bits, 0))};
  } else {
    return centered_fraction<T>(bits);
  }
}

}  // namespace meshla

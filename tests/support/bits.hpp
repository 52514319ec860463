#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>

#include "meshla/view.hpp"

// Entries for tests of operations that only move them.
namespace meshla::test {

template <Scalar T>
using Bits = std::conditional_t<sizeof(Real<T>) == 4, std::uint32_t, std::uint64_t>;

/// Any finite number, subnormal ones included, made from its position alone.
template <Scalar T>
T entry_at(Index i, Index j) {
  const auto part = [&](std::uint64_t which) {
    std::uint64_t x = (i * 0x9e3779b97f4a7c15U + j) * 0xbf58476d1ce4e5b9U + which;
    x = (x ^ x >> 29) * 0x94d049bb133111ebU;
    constexpr Bits<T> top_of_exponent = Bits<T>{1} << (8 * sizeof(Bits<T>) - 2);
    return std::bit_cast<Real<T>>(static_cast<Bits<T>>(x ^ x >> 32) & ~top_of_exponent);
  };
  if constexpr (Complex<T>) {
    return {part(0), part(1)};
  } else {
    return part(0);
  }
}

/// The same matrix under `op`.
template <Scalar T>
T entry_at(Op op, Index i, Index j) {
  if (op == Op::none) return entry_at<T>(i, j);
  return op == Op::adjoint ? conjugate(entry_at<T>(j, i)) : entry_at<T>(j, i);
}

template <Scalar T>
void fill_by_position(View<T> a) {
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) a(i, j) = entry_at<T>(i, j);
  }
}

/// Compares each entry of `a`, in host memory, with expected(i, j).
template <Scalar T, class Expected>
testing::AssertionResult same_bits(View<T> a, Expected expected) {
  const auto bits = [](T x) {
    return std::pair(std::bit_cast<Bits<T>>(std::real(x)), std::bit_cast<Bits<T>>(std::imag(x)));
  };
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      if (bits(a(i, j)) == bits(expected(i, j))) continue;
      return testing::AssertionFailure() << "entry (" << i << ", " << j << ") of " << a.rows()
                                         << " x " << a.cols() << " is wrong";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace meshla::test

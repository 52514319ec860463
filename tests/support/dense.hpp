#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "meshla/mask.hpp"

// Plain serial loops, which share no code with the library, for tests to compare it with. They work
// in the widest scalar type alone, which holds each value of the others exactly.
namespace meshla::test {

using Wide = std::complex<double>;
inline constexpr Wide not_a_number{std::numeric_limits<double>::quiet_NaN(),
                                   std::numeric_limits<double>::quiet_NaN()};

class Dense {
 public:
  Dense(Index rows, Index cols, Wide value = 0);
  Dense(Index rows, Index cols, const std::function<Wide(Index, Index)>& entry);

  static Dense identity(Index rows, Index cols);
  static Dense from_rows(const std::vector<std::vector<Wide>>& rows);
  template <class T>
  static Dense from_columns(Index rows, Index cols, const std::vector<T>& values) {
    EXPECT_EQ(std::ssize(values), rows * cols);
    return {rows, cols, [&](Index i, Index j) { return Wide(values.at(i + j * rows)); }};
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Wide* data() { return entries_.data(); }
  Wide& operator()(Index i, Index j) { return entries_[i + j * rows_]; }
  const Wide& operator()(Index i, Index j) const { return entries_[i + j * rows_]; }

  Dense block(Range rows, Range cols) const;
  /// A copy that holds `part` from (i, j) on.
  Dense with_block(Index i, Index j, const Dense& part) const;
  /// NaN if any entry is.
  double largest_magnitude() const;

 private:
  Index rows_;
  Index cols_;
  std::vector<Wide> entries_;
};

template <class T>
T narrow(Wide value) {
  if constexpr (Complex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

Dense op_of(Op op, const Dense& a);
/// What has to be stored for op_of(op, stored) to be `operand`.
inline Dense stored_as(Op op, const Dense& operand) { return op_of(op, operand); }

Dense operator*(const Dense& a, const Dense& b);
Dense operator*(Wide factor, const Dense& a);
/// a b or b a
Dense multiply_from(Side side, const Dense& a, const Dense& b);
/// alpha x + beta y, without a term whose factor is zero.
Dense combine(Wide alpha, const Dense& x, Wide beta, const Dense& y);
/// `a`, or all NaN if `factor` is zero: an operand that must then stay unread.
Dense unread_if_zero(Wide factor, const Dense& a);

Dense select(const Mask& mask, const Dense& inside, const Dense& outside);
Dense select(const Mask& mask, const Dense& inside, Wide outside);

/// The whole operand that `a` stands for.
Dense read_as(Triangle triangle, const Dense& a);
/// `a` with NaN wherever `triangle` says that it is not read.
Dense with_unread_nan(Triangle triangle, const Dense& a);

Dense with_rows_swapped(std::span<const Index> pivots, Direction direction, Dense a);

/// Each entry is within `tolerance` of the expected one, or both are NaN.
testing::AssertionResult near(const Dense& actual, const Dense& expected, double tolerance);
inline testing::AssertionResult same(const Dense& actual, const Dense& expected) {
  return near(actual, expected, 0);
}

}  // namespace meshla::test

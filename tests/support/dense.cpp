#include "tests/support/dense.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace meshla::test {
namespace {

bool is_nan(Wide x) { return std::isnan(x.real()) || std::isnan(x.imag()); }

std::string describe(Wide x) { return fmt::format("{}{:+}i", x.real(), x.imag()); }

Mask stored_entries(Triangle triangle) {
  if (triangle.diagonal == Diagonal::stored) return Mask::triangle(triangle.uplo);
  return triangle.uplo == Uplo::lower ? Mask::strictly_lower() : Mask::strictly_upper();
}

}  // namespace

Dense::Dense(Index rows, Index cols, Wide value)
    : rows_(rows), cols_(cols), entries_(static_cast<std::size_t>(rows * cols), value) {}

Dense::Dense(Index rows, Index cols, const std::function<Wide(Index, Index)>& entry)
    : Dense(rows, cols) {
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) (*this)(i, j) = entry(i, j);
  }
}

Dense Dense::identity(Index rows, Index cols) {
  return {rows, cols, [](Index i, Index j) { return i == j ? 1 : 0; }};
}

Dense Dense::from_rows(const std::vector<std::vector<Wide>>& rows) {
  return {std::ssize(rows), std::ssize(rows.at(0)),
          [&](Index i, Index j) { return rows[i].at(j); }};
}

Dense Dense::block(Range rows, Range cols) const {
  return {rows.size(), cols.size(),
          [&](Index i, Index j) { return (*this)(rows.begin + i, cols.begin + j); }};
}

Dense Dense::with_block(Index i, Index j, const Dense& part) const {
  Dense whole = *this;
  for (Index col = 0; col < part.cols(); ++col) {
    for (Index row = 0; row < part.rows(); ++row) whole(i + row, j + col) = part(row, col);
  }
  return whole;
}

double Dense::largest_magnitude() const {
  double largest = 0;
  for (const Wide x : entries_) {
    if (is_nan(x)) return not_a_number.real();
    if (std::abs(x.real()) + std::abs(x.imag()) > largest) largest = std::max(largest, std::abs(x));
  }
  return largest;
}

Dense op_of(Op op, const Dense& a) {
  if (op == Op::none) return a;
  return {a.cols(), a.rows(),
          [&](Index i, Index j) { return op == Op::adjoint ? std::conj(a(j, i)) : a(j, i); }};
}

Dense operator*(const Dense& a, const Dense& b) {
  EXPECT_EQ(a.cols(), b.rows());
  Dense c(a.rows(), b.cols());
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index k = 0; k < a.cols(); ++k) {
      const Wide factor = b(k, j);
      for (Index i = 0; i < a.rows(); ++i) c(i, j) += a(i, k) * factor;
    }
  }
  return c;
}

Dense operator*(Wide factor, const Dense& a) { return combine(factor, a, 0, a); }

Dense multiply_from(Side side, const Dense& a, const Dense& b) {
  return side == Side::left ? a * b : b * a;
}

Dense combine(Wide alpha, const Dense& x, Wide beta, const Dense& y) {
  const auto term = [](Wide factor, Wide value) { return factor == 0.0 ? 0 : factor * value; };
  return {y.rows(), y.cols(),
          [&](Index i, Index j) { return term(alpha, x(i, j)) + term(beta, y(i, j)); }};
}

Dense unread_if_zero(Wide factor, const Dense& a) {
  return factor == 0.0 ? Dense(a.rows(), a.cols(), not_a_number) : a;
}

Dense select(const Mask& mask, const Dense& inside, const Dense& outside) {
  return {inside.rows(), inside.cols(), [&](Index i, Index j) {
            const Index diagonal = mask.rows.global(i) - mask.cols.global(j);
            return mask.lowest <= diagonal && diagonal <= mask.highest ? inside(i, j)
                                                                       : outside(i, j);
          }};
}

Dense select(const Mask& mask, const Dense& inside, Wide outside) {
  return select(mask, inside, Dense(inside.rows(), inside.cols(), outside));
}

Dense read_as(Triangle triangle, const Dense& a) {
  return op_of(triangle.op,
               select(stored_entries(triangle), a, Dense::identity(a.rows(), a.cols())));
}

Dense with_unread_nan(Triangle triangle, const Dense& a) {
  return select(stored_entries(triangle), a, not_a_number);
}

Dense with_rows_swapped(std::span<const Index> pivots, Direction direction, Dense a) {
  const Index steps = std::ssize(pivots);
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index turn = 0; turn < steps; ++turn) {
      const Index step = direction == Direction::forward ? turn : steps - 1 - turn;
      std::swap(a(step, j), a(pivots[step], j));
    }
  }
  return a;
}

testing::AssertionResult near(const Dense& actual, const Dense& expected, double tolerance) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return testing::AssertionFailure()
           << fmt::format("the shape is {} x {}, not {} x {}", actual.rows(), actual.cols(),
                          expected.rows(), expected.cols());
  }
  for (Index j = 0; j < actual.cols(); ++j) {
    for (Index i = 0; i < actual.rows(); ++i) {
      const Wide x = actual(i, j);
      const Wide y = expected(i, j);
      const bool close =
          std::abs(x.real() - y.real()) <= tolerance && std::abs(x.imag() - y.imag()) <= tolerance;
      if (close || x == y || (is_nan(x) && is_nan(y))) continue;
      return testing::AssertionFailure()
             << fmt::format("entry ({}, {}) of {} x {} is {}, not {} within {}", i, j,
                            actual.rows(), actual.cols(), describe(x), describe(y), tolerance);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace meshla::test

#include "tests/support/factor_checks.hpp"

#include <cmath>

namespace meshla::test {
namespace {

/// Two matrices that agree on a few random vectors are equal, but for a chance too small to matter.
Dense probes(Index rows) {
  return rows <= 16 ? Dense::identity(rows, rows) : Random(1).matrix(rows, 2);
}

double pivot_size(Wide x) { return std::abs(x.real()) + std::abs(x.imag()); }

Dense scaled_columns(const Dense& a, const std::vector<double>& factors) {
  return {a.rows(), a.cols(), [&](Index i, Index j) { return a(i, j) * factors[j]; }};
}

}  // namespace

testing::AssertionResult is_lu_of(const Dense& a, const Dense& factors,
                                  std::span<const Index> pivots, Pivoting pivoting,
                                  ScalarType type) {
  const Index m = a.rows();
  const Index n = a.cols();
  const Index steps = std::min(m, n);
  if (std::ssize(pivots) != steps) return testing::AssertionFailure() << pivots.size() << " pivots";
  if (!std::isfinite(factors.largest_magnitude())) {
    return testing::AssertionFailure() << "the factors are not finite";
  }
  for (Index j = 0; j < steps; ++j) {
    if (pivots[j] < j || pivots[j] > (pivoting == Pivoting::none ? j : m - 1)) {
      return testing::AssertionFailure() << "pivot " << j << " is " << pivots[j];
    }
    const Wide pivot = factors(j, j);
    for (Index i = j + 1; i < m && pivoting == Pivoting::partial; ++i) {
      if (pivot_size(factors(i, j) * pivot) > pivot_size(pivot) * (1 + type.tolerance(0))) {
        return testing::AssertionFailure() << "pivot " << j << " was not the largest";
      }
    }
  }

  const Dense l =
      read_as({Uplo::lower, Op::none, Diagonal::unit}, factors.block({0, m}, {0, steps}));
  const Dense u = select(Mask::upper(), factors.block({0, steps}, {0, n}), 0);
  const Dense x = probes(n);
  return near(l * (u * x), with_rows_swapped(pivots, Direction::forward, a * x),
              type.tolerance(n) * u.largest_magnitude())
         << ", in L U x against P A x";
}

testing::AssertionResult is_qr_of(const Dense& a, const Dense& factors, const Dense& tau,
                                  ScalarType type) {
  const Index m = a.rows();
  const Index n = a.cols();
  if (tau.rows() != std::min(m, n)) return testing::AssertionFailure() << tau.rows() << " taus";
  const double tolerance = type.tolerance(std::max(m, n));
  for (Index j = 0; j < tau.rows(); ++j) {
    double length_squared = 1;
    for (Index i = j + 1; i < m; ++i) length_squared += std::norm(factors(i, j));
    const Wide t = tau(j, 0);
    const bool unitary = std::abs(std::norm(t) * length_squared - 2 * t.real()) <= tolerance;
    const bool avoids_cancellation = t == 0.0 || t.real() >= 1 - tolerance;
    if (!unitary || !avoids_cancellation || factors(j, j).imag() != 0) {
      return testing::AssertionFailure() << "reflector " << j << " has tau " << t << ", v^H v "
                                         << length_squared << " and diagonal " << factors(j, j);
    }
  }

  std::vector<double> to_unit_scale(static_cast<std::size_t>(n));
  for (Index j = 0; j < n; ++j) {
    const double largest = a.block({0, m}, {j, j + 1}).largest_magnitude();
    to_unit_scale[j] = largest == 0 ? 1 : 1 / largest;
  }
  const Dense r = scaled_columns(select(Mask::upper(), factors, 0), to_unit_scale);
  const Dense x = probes(n);
  // Errors add up over a column's length and over the reflectors; on equal entries none cancel.
  return near(multiply_by_q(factors, tau, r * x), scaled_columns(a, to_unit_scale) * x,
              2 * type.tolerance(std::max(m, n) + tau.rows()))
         << ", in Q R x against A x";
}

Dense multiply_by_q(const Dense& factors, const Dense& tau, Dense c) {
  for (Index k = tau.rows() - 1; k >= 0; --k) {
    for (Index j = 0; j < c.cols(); ++j) {
      Wide weight = c(k, j);
      for (Index i = k + 1; i < c.rows(); ++i) weight += std::conj(factors(i, k)) * c(i, j);
      weight *= tau(k, 0);
      c(k, j) -= weight;
      for (Index i = k + 1; i < c.rows(); ++i) c(i, j) -= factors(i, k) * weight;
    }
  }
  return c;
}

Dense product_of_cholesky(Uplo uplo, const Dense& factor) {
  return multiply_from(uplo == Uplo::lower ? Side::right : Side::left, op_of(Op::adjoint, factor),
                       factor);
}

std::vector<Dense> hard_inputs_for_qr(Random& random, Index rows, Index cols) {
  const double huge = random.type().huge();
  const Dense a = random.matrix(rows, cols);
  std::vector<double> grades(static_cast<std::size_t>(cols));
  for (double& grade : grades) grade = random.pick({huge, 1.0, 1 / huge});
  const Dense zero_column(rows, 1);
  // Their norms are in range, but the sums of their entries need not be.
  const double largest = random.type().is_single ? std::numeric_limits<float>::max()
                                                 : std::numeric_limits<double>::max();
  const Dense alike(rows, cols, [&](Index i, Index j) {
    return random.type().round((1.0 + a(i, j) / 4.0) * (largest / 8 / std::sqrt(rows)));
  });
  return {huge * a,
          alike,
          1 / huge * a,
          scaled_columns(a, grades),
          Dense(rows, cols),
          a.with_block(0, 0, zero_column).with_block(0, cols / 2, zero_column),
          a.with_block(0, cols - 1, a.block({0, rows}, {0, 1})),
          Dense(rows, cols, 1),
          select(Mask::upper(), a, 0),
          select(Mask::upper(), a, 1 / huge * a),
          select(Mask::strictly_lower(), a, 0)};
}

}  // namespace meshla::test

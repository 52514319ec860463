#pragma once

#include <cmath>

#include "apps/bench/sparse_race.hpp"
#include "dist/io/position_random.hpp"
#include "meshla/krylov.hpp"

// The sparse benchmarks, each of which prints one result, and what they share.
namespace meshla::bench {

SparseOutcome bench_spmv(const SparseRace& race, const SparseInput& input);
/// These two need a tolerance.
SparseOutcome bench_krylov(const SparseRace& race, const SparseInput& input,
                           const SolverOptions& asked);
SparseOutcome bench_ensemble(const SparseRace& race, const SparseInput& input,
                             const SolverOptions& how, Index samples, Index columns);

/// The least that a product moves: each value, and x and y, once.
inline double product_bytes(const SparseInput& input) {
  return 8 * static_cast<double>(input.entries + input.rows + input.cols);
}

/// Any rank can compute any entry of x, so that a check needs no exchange.
inline double x_entry(Index row, Index sample = 0) { return random_entry<double>(1, row, sample); }
Vector<double> make_known_x(const SparseMatrix<double>& a, Index first_sample = 0);
/// Whether `y` has these rows of the product with that x.
bool is_product(const SparseRows<double>& a, Index samples, std::span<const double> y);

/// A sum by a plain loop, and how far rounding can take one in any other order from it.
class CheckedSum {
 public:
  void add(double term) {
    sum_ += term;
    size_ += std::abs(term);
    ++terms_;
  }
  bool matches(double other) const {
    return std::abs(other - sum_) <= (terms_ + 2) * epsilon<double> * size_;
  }

 private:
  double sum_ = 0;
  double size_ = 0;
  double terms_ = 0;
};

/// A x = b for the known x, to be solved again and again from a guess of zero.
class KnownSystem {
 public:
  explicit KnownSystem(const SparseMatrix<double>& matrix, Index first_sample = 0);

  /// Sets up the solver too.
  void solve(const SolverOptions& how);
  /// With CG in place of Method::automatic if the matrix is symmetric, and otherwise BiCGStab.
  SolverOptions settled(SolverOptions how);
  /// |b - A x| / |b| in the worst sample, or NaN.
  double residual() const;

  SparseMatrix<double> a;
  Vector<double> b;
  Vector<double> x;
  /// Of the last solve.
  std::vector<Report> reports;
};

/// A peer stops on its recurrence, which drifts a little from the true residual.
inline bool is_solved(double residual, const SolverOptions& how) {
  return residual <= 1.05 * how.tolerance.value();
}

}  // namespace meshla::bench

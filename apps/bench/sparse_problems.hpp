#pragma once

#include <cmath>

#include "apps/bench/sparse_race.hpp"
#include "dist/io/position_random.hpp"
#include "meshla/krylov.hpp"

// The sparse benchmarks, each of which prints one result, and what they share.
namespace meshla::bench {

Standing bench_spmv(const SparseRace& race, const SparseInput& input, cli::ScalarType type);
/// These two need a tolerance. The first gives the API's standing, and then those of the commands
/// among `interfaces`, with the ends of their labels.
std::vector<Standing> bench_krylov(const SparseRace& race, const SparseInput& input,
                                   cli::ScalarType type, const SolverOptions& asked,
                                   std::span<const Interface> interfaces);
Standing bench_ensemble(const SparseRace& race, const SparseInput& input, cli::ScalarType type,
                        const SolverOptions& how, Index samples, Index columns);

/// The least that a product moves: each value, and x and y, once.
template <Scalar T>
double product_bytes(const SparseInput& input) {
  return sizeof(T) * static_cast<double>(input.entries + input.rows + input.cols);
}

/// Any rank can compute any entry of x, so that a check needs no exchange.
template <Scalar T>
T x_entry(Index row, Index sample = 0) {
  return random_entry<T>(1, row, sample);
}

template <Scalar T>
Vector<T> make_known_x(const SparseMatrix<T>& a, Index first_sample = 0) {
  Vector<T> x = a.make_x();
  Array<T> entries(x.local().size());
  for (Index k = 0; k < std::ssize(entries); ++k) {
    entries[k] = x_entry<T>(x.own_rows().begin + k / x.samples(), first_sample + k % x.samples());
  }
  x.set_own(entries);
  return x;
}

/// A sum of products by a plain loop, and how far rounding can take one in any other order from it.
template <Scalar T>
class CheckedSum {
 public:
  void add(T term) {
    sum_ += term;
    size_ += std::abs(std::real(term)) + std::abs(std::imag(term));
    ++terms_;
  }
  bool matches(T other) const {
    return std::abs(other - sum_) <= (terms_ + (Complex<T> ? 4 : 2)) * epsilon<T> * size_;
  }

 private:
  T sum_ = 0;
  double size_ = 0;
  double terms_ = 0;
};

/// Whether `y` has these rows of the product with the known x.
template <Scalar T>
bool is_product(const SparseRows<T>& a, Index samples, const T* y) {
  for (Index i = 0; i + 1 < std::ssize(a.starts); ++i) {
    for (Index s = 0; s < samples; ++s) {
      CheckedSum<T> sum;
      for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
        sum.add(a.values[k * samples + s] * x_entry<T>(a.columns[k], s));
      }
      if (!sum.matches(y[i * samples + s])) return false;
    }
  }
  return true;
}

/// A x = b for the known x, to be solved again and again from a guess of zero.
template <Scalar T>
class KnownSystem {
 public:
  explicit KnownSystem(const SparseMatrix<T>& matrix, Index first_sample = 0);

  /// Sets up the solver too.
  void solve(const SolverOptions& how);
  /// With CG in place of Method::automatic if the matrix is symmetric, and otherwise BiCGStab.
  SolverOptions settled(SolverOptions how);
  /// |b - A x| / |b| in the worst sample, or NaN.
  double residual() const;

  SparseMatrix<T> a;
  Vector<T> b;
  Vector<T> x;
  /// Of the last solve.
  std::vector<Report> reports;
};

/// A peer stops on its recurrence, which drifts a little from the true residual.
inline bool is_solved(double residual, const SolverOptions& how) {
  return residual <= 1.05 * how.tolerance.value();
}

}  // namespace meshla::bench

#pragma once

#include <optional>

#include "dist/call.hpp"
#include "dist/solver/mixed_factors.hpp"
#include "dist/solver/scaled_factors.hpp"
#include "meshla/solver.hpp"

namespace meshla {

/// The dense half of Solver: it factors, refines, checks, and falls back on other factorizations.
template <Scalar T>
class DirectSolver {
 public:
  /// `fallbacks` are the methods that were given up before it.
  DirectSolver(Matrix<T> a, const SolverOptions& options, std::vector<std::string> fallbacks = {});

  const Report& report() const { return report_; }
  double bytes_held() const;
  Solution<T> solve(const ConstMatrixRef<T>& b);

 private:
  static constexpr bool has_lower_precision = std::same_as<Real<T>, double>;

  void factor(Method method, bool mixed, std::vector<std::string> fallbacks);
  bool fall_back(const Report& failed);
  Solution<T> solve_and_check(const ConstMatrixRef<T>& b) const;
  Refinement<T> solve_and_refine(const ConstMatrixRef<T>& b) const;

  Matrix<T> a_;
  SolverOptions options_;
  Real<T> norm_ = 0;
  /// What double precision starts with.
  Method first_method_ = Method::automatic;
  /// One of the two.
  std::optional<MixedFactors<T>> mixed_;
  std::optional<ScaledFactors<T>> factors_;
  Report report_;
};

template <class AnyMatrix, Scalar T>
void require_rhs_for(const AnyMatrix& a, const ConstMatrixRef<T>& b) {
  require_one_grid(a, b);
  require(b.rows() == a.rows(), "the matrix is {} x {}, but the right-hand side has {} rows",
          a.rows(), a.cols(), b.rows());
}

}  // namespace meshla

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "meshla/grid.hpp"

// One test under HPL's rules: a random system in FP64, solved by LU with partial pivoting.
namespace meshla::hpl {

/// The unit roundoff, which HPL calls eps.
inline constexpr double unit_roundoff = 0x1p-53;

struct Problem {
  Index order = 0;
  Index block = 0;
  /// Breaks those rules: the factors are in single precision, and the solution is refined.
  bool mixed_precision = false;

  /// The count that HPL states, whatever the algorithm does.
  double operations() const;
  /// What a test takes of this rank's backend memory.
  double local_bytes(const Grid& grid) const;
};

/// The names end in the kind of norm.
struct Check {
  double r_infinity = 0;
  double a_infinity = 0;
  double a_one = 0;
  double x_infinity = 0;
  double x_one = 0;
  double b_infinity = 0;
  double scaled_residual = 0;

  /// Never for a NaN.
  bool passes(double threshold) const { return scaled_residual < threshold; }
};

struct Result {
  Problem problem;
  GridShape grid;
  std::chrono::system_clock::time_point start{};
  std::chrono::system_clock::time_point end{};
  /// The slowest rank's wall time to factor and solve.
  double seconds = 0;
  std::optional<Modelled> modelled{};
  /// Why there is no solution, if so.
  std::string failure{};
  /// What a solve in mixed precision gave up.
  std::vector<std::string> fallbacks{};
  std::optional<Check> check{};

  double gflops() const { return problem.operations() / seconds / 1e9; }
};

Result run_test(const Grid& grid, Problem problem, bool checked);

}  // namespace meshla::hpl

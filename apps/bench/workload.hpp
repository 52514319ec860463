#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "apps/bench/problem.hpp"
#include "meshla/matrix.hpp"

namespace meshla::bench {

/// The generated operands of a problem, which either side's call overwrites with its result.
///
/// Factors, an inverse and Q take the place of `a`. A solution, a product with Q and a copy of `a`
/// go to `b`. Other products are added to `c`.
template <Scalar T>
struct Workload {
  using Allocate = std::function<Matrix<T>(Index rows, Index cols)>;

  static Allocate allocate_on(const Grid& grid, const Layout& layout) {
    return [=](Index rows, Index cols) { return Matrix<T>(grid, rows, cols, layout); };
  }

  /// Factors that the routine takes are copied from `factored` if that is given, on the same ranks
  /// and backend. `allocate_b` is for a `b` on another grid or layout.
  Workload(const Problem& to_solve, const Allocate& allocate, const Workload* factored = nullptr,
           const Allocate& allocate_b = {});

  /// Tests the result on one random vector, which takes O(mn) work, and puts the input back.
  /// Returns the relative error in units of what rounding may cause, which is 1 or less if right.
  double check_and_reset();

  /// A itself, even if the routine takes its factors.
  const Matrix<T>& matrix() const { return unfactored ? *unfactored : a; }
  Distribution distribution() const { return {a.grid().shape(), a.col_axis().block()}; }

  Problem problem;
  Matrix<T> a;
  Matrix<T> b;
  Matrix<T> c;
  std::vector<Index> pivots;
  std::vector<T> tau;
  /// Whether the solution is refined, so that the growth of LU excuses no error.
  bool is_refined = false;
  std::optional<Matrix<T>> unfactored;
  /// A copy of `a`, if that holds factors, or is on a device that would wait long for the host to
  /// generate it.
  std::optional<Matrix<T>> kept;
};

}  // namespace meshla::bench

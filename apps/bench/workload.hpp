#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "apps/bench/problem.hpp"
#include "meshla/matrix.hpp"

namespace meshla::bench {

/// The generated operands of a problem, which either side's call overwrites with its result.
///
/// A factorization works in `a`. A solve factors `a` and overwrites `b`. Gemm adds a b to `c`.
template <Scalar T>
struct Workload {
  using Allocate = std::function<Matrix<T>(Index rows, Index cols)>;

  Workload(const Problem& to_solve, const Allocate& allocate);

  /// Tests the result on one random vector, which takes O(mn) work, and generates the input anew.
  /// Returns the relative error in units of what rounding may cause, which is 1 or less if right.
  double check_and_reset();

  Problem problem;
  Matrix<T> a;
  Matrix<T> b;
  Matrix<T> c;
  std::vector<Index> pivots;
  std::vector<T> tau;
  /// A copy of `a`, on a device that would otherwise wait long for the host to generate it.
  std::optional<Matrix<T>> kept;
};

}  // namespace meshla::bench

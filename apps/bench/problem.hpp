#pragma once

#include <string>

#include "apps/bench/routine.hpp"
#include "apps/cli/scalar_type.hpp"
#include "meshla/solver.hpp"

namespace meshla::bench {

/// A block-cyclic layout on a grid of all the ranks.
struct Distribution {
  GridShape shape{};
  Index block = 0;
};

/// Such as "2x3".
std::string to_text(GridShape shape);

/// What a label ends in: nothing for double.
std::string suffix_for(cli::ScalarType type);

/// One call to time, on an m x n matrix.
struct Problem {
  Routine routine = Routine::lu;
  /// Whether it was asked for as the operation `panel`.
  bool is_panel = false;
  Index m = 0;
  Index n = 0;
  /// The inner dimension of a product, or the right-hand sides; otherwise 0.
  Index k = 0;
  Uplo uplo = Uplo::lower;
  cli::ScalarType type{};
  /// Whether meshla factors in single precision, and refines. The peer does not.
  bool is_mixed = false;
  /// Of gemr2d, on both sides.
  Distribution from{};
  Distribution to{};

  const Traits& traits() const { return traits_of(routine); }
  std::string op() const { return is_panel ? "panel" : name_of(routine); }
  bool is_factorization() const { return traits().job == Job::factors; }
  /// Whether the call factors A, as all or a part of its work.
  bool factors_a() const;
  /// What the checked solver is asked for.
  Method method() const;
  bool is_offered_by(Interface interface) const;
  bool is_offered_by_any(const std::vector<Interface>& interfaces) const;

  /// The leading terms of LAPACK's count, in real operations; for a copy, the bytes read and
  /// written.
  double work() const;
  /// Such as "qr 200000x64". It tells apart the problems of one run.
  std::string label() const;
  Problem halved() const;
};

}  // namespace meshla::bench

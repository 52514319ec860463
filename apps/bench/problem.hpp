#pragma once

#include <string>
#include <vector>

#include "apps/cli/scalar_type.hpp"
#include "meshla/view.hpp"

namespace meshla::bench {

enum class Routine { lu, cholesky, qr, solve, gemm };

std::string name_of(Routine routine);

/// One call to time, on an m x n matrix.
struct Problem {
  Routine routine = Routine::lu;
  /// Whether it was asked for as the operation `panel`.
  bool is_panel = false;
  Index m = 0;
  Index n = 0;
  /// The inner dimension of gemm, or the right-hand sides of solve; otherwise 0.
  Index k = 0;
  Uplo uplo = Uplo::lower;
  cli::ScalarType type{};

  std::string op() const { return is_panel ? "panel" : name_of(routine); }
  bool is_factorization() const { return routine != Routine::solve && routine != Routine::gemm; }
  /// The leading terms of LAPACK's count, in real operations.
  double flops() const;
  /// Such as "qr 200000x64".
  std::string label() const;
  Problem halved() const;
};

/// What the command line asks to have timed. Empty text and 0 mean that a flag was left out.
struct Selection {
  /// These two are lists, with commas.
  std::string ops;
  std::string n;
  Index m = 0;
  Index k = 0;
  std::vector<Routine> panel_methods;
  Uplo uplo = Uplo::lower;
  cli::ScalarType type{};
  /// Whether the backend is the emulated mesh, which has sweeps of its own.
  bool emulated = false;

  /// Whether `ops` has it, by its name or as one of all.
  bool includes(const std::string& op) const;
};

inline constexpr Index largest_size = 1'000'000'000;

/// Throws an input error for a selection that makes no sense.
std::vector<Problem> list_problems(const Selection& selection);

/// The items of a list with commas. Empty text has none.
std::vector<std::string> split_list(const std::string& text);
/// Throws an input error, which names `flag`, unless each item is a whole number from 1 to `most`.
std::vector<Index> parse_sizes(const std::string& flag, const std::string& text, Index most);

}  // namespace meshla::bench

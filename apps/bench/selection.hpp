#pragma once

#include <string>
#include <vector>

#include "apps/bench/problem.hpp"

namespace meshla::bench {

/// The dense problems that the command line asks for. Empty and 0 mean that a flag was left out.
struct Selection {
  std::vector<std::string> ops;
  std::vector<Index> n;
  Index m = 0;
  std::vector<Index> k;
  std::vector<Routine> panel_methods;
  Uplo uplo = Uplo::lower;
  std::vector<cli::ScalarType> types{{}};
  std::vector<Interface> interfaces{Interface::api};
  bool is_mixed = false;
  /// Whether to sweep the orders that fit a core's cache.
  bool small = false;
  /// The layout that gemr2d starts from, with the block size 0 for the usual one.
  Distribution origin{};
  /// Whether the backend is the emulated mesh, which has sweeps of its own.
  bool emulated = false;
};

inline constexpr Index largest_size = 1'000'000'000;

/// The names of all operations, with commas, for messages.
std::string list_operations();

/// Throws an input error for a selection that makes no sense.
std::vector<Problem> list_problems(const Selection& selection);
/// Those of the operation `transpose`, which has a race of its own.
std::vector<Problem> list_transpositions(const Selection& selection);

/// The items of a list with commas. Empty text has none.
std::vector<std::string> split_list(const std::string& text);

// These throw an input error, which names the flag, for an item that is not of their kind.
/// Whole numbers from 1 to `most`.
std::vector<Index> parse_sizes(const std::string& flag, const std::string& text, Index most);
/// These two also take "all".
std::vector<cli::ScalarType> parse_types(const std::string& text);
std::vector<Interface> parse_interfaces(const std::string& text);

}  // namespace meshla::bench

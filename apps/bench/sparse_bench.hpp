#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/cli/context.hpp"
#include "meshla/solver.hpp"

namespace meshla::bench {

inline const std::vector<std::string> sparse_ops{"spmv", "krylov", "ensemble"};

/// What the command line asks of the sparse operations. Empty and 0 mean that a flag was left out.
struct SparseSelection {
  std::vector<std::string> ops;
  std::string source;
  /// Of generated matrices, in place of a source.
  std::vector<Index> orders;
  Index samples = 0;
  /// Of an ensemble's tall matrix.
  Index columns = 0;
  SolverOptions solver;
  Index rounds = 0;
  std::optional<std::vector<std::string>> peers;
};

/// Prints a result for each problem. Returns whether all passed their checks.
bool run_sparse(cli::Context& context, const SparseSelection& selection);

}  // namespace meshla::bench

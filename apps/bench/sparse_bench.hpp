#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/bench/ratios.hpp"
#include "apps/bench/routine.hpp"
#include "apps/bench/timing.hpp"
#include "apps/cli/scalar_type.hpp"
#include "meshla/solver.hpp"

namespace meshla::bench {

inline const std::vector<std::string> sparse_ops{"spmv", "krylov", "ensemble"};

/// What the command line asks of the sparse operations. Empty and 0 mean that a flag was left out.
struct SparseSelection {
  std::vector<std::string> ops;
  std::string source;
  /// Of generated matrices, in place of a source.
  std::vector<Index> orders;
  std::vector<cli::ScalarType> types;
  /// Of krylov, which is timed through the API in any case.
  std::vector<Interface> interfaces;
  Index samples = 0;
  /// Of an ensemble's tall matrix.
  Index columns = 0;
  SolverOptions solver;
  Index rounds = 0;
  /// A brisk race also has shorter sweeps.
  Pace pace = Pace::usual;
  std::optional<std::vector<std::string>> peers;
};

/// Prints a result for each problem.
std::vector<Standing> run_sparse(cli::Context& context, const SparseSelection& selection);

}  // namespace meshla::bench

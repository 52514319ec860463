#pragma once

#include <string>
#include <variant>

#include "apps/cli/context.hpp"
#include "apps/cli/flags.hpp"
#include "meshla/krylov.hpp"

namespace meshla::io {
class SharedReader;
}

// From options and a matrix's header to its solver, for `meshla solve` and the service alike.
namespace meshla::cli {

enum class Precision { full, single, mixed };

/// What the user may choose about a solve. Can be copied as bytes.
struct SolveSettings {
  SolverOptions options;
  Precision precision = Precision::full;

  void declare(Flags& flags);
};

/// All that is decided before an entry is read.
struct Plan {
  MatrixDescription a;
  ScalarType type;
  SolverOptions options;
  bool sparse = false;

  /// About what its solver holds, on all ranks together.
  double bytes() const;
};

Plan make_plan(const MatrixDescription& a, const SolveSettings& settings, bool complex_rhs = false);

GridOptions grid_options_for(Context& context, const Plan& plan);
/// For a dense matrix, and for the right-hand sides of any.
Layout layout_for(const Context& context, const Grid& grid, const Plan& plan);
/// For a sparse matrix, only if the flags ask for blocks.
std::optional<Layout> block_cyclic_for(const Context& context, const Grid& grid);

/// The name of a file or a generator, or a stream whose header has been read.
using Source = std::variant<std::string, io::SharedReader*>;

template <Scalar T>
using SystemMatrix = std::variant<Matrix<T>, SparseMatrix<T>>;

/// Refuses first if the machine cannot hold a solve with `rhs_count` right-hand sides.
template <Scalar T>
SystemMatrix<T> read_system_matrix(const Context& context, const Grid& grid, const Plan& plan,
                                   const Source& source, Index rhs_count);

template <Scalar T>
Solver<T> make_solver(SystemMatrix<T> a, const Plan& plan) {
  return std::visit([&](auto& matrix) { return Solver<T>(std::move(matrix), plan.options); }, a);
}

}  // namespace meshla::cli

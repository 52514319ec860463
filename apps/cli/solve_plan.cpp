#include "apps/cli/solve_plan.hpp"

#include <fmt/format.h>

#include "dist/io/read.hpp"

namespace meshla::cli {
namespace {

constexpr Index most_iterations = 1'000'000'000;
constexpr Index longest_restart = 1000;

template <class Choice>
std::vector<std::pair<std::string, Choice>> by_name(std::initializer_list<Choice> choices) {
  std::vector<std::pair<std::string, Choice>> named;
  for (const Choice choice : choices) named.emplace_back(to_string(choice), choice);
  return named;
}

}  // namespace

void SolveSettings::declare(Flags& flags) {
  flags.choice("--method", options.method,
               by_name({Method::automatic, Method::lu, Method::cholesky, Method::qr, Method::cg,
                        Method::gmres, Method::bicgstab}),
               "Default: auto, which falls back");
  flags.choice(
      "--precision", precision,
      {{"double", Precision::full}, {"single", Precision::single}, {"mixed", Precision::mixed}},
      "Default: double. Mixed factors in single, and refines to double.");
  flags.choice("--pivot", options.pivoting,
               {{"partial", Pivoting::partial}, {"none", Pivoting::none}},
               "Row interchanges in LU (default: partial)");
  flags.fraction("--tol", options.tolerance,
                 "The relative residual that a Krylov method must reach (default: 1e-10)");
  flags.number("--max-iterations", options.max_iterations, 0, most_iterations,
               fmt::format("Of a Krylov method (default: {})", options.max_iterations));
  flags.choice("--preconditioner", options.preconditioner,
               by_name({Preconditioner::automatic, Preconditioner::none, Preconditioner::jacobi,
                        Preconditioner::ilu}),
               "Of a Krylov method (default: auto)");
  flags.number("--restart", options.restart, 1, longest_restart,
               fmt::format("GMRES restarts after N iterations (default: {})", options.restart));
}

double Plan::bytes() const {
  const auto size = static_cast<double>(type.bytes());
  const auto rows = static_cast<double>(a.rows);
  const double all_entries = rows * static_cast<double>(a.cols);
  if (!sparse) return 2 * all_entries * size;
  constexpr double index_bytes = 4;
  const Index basis = options.method == Method::gmres
                          ? std::min({options.restart, options.max_iterations, a.rows})
                          : 0;
  const auto vectors = static_cast<double>(4 + basis);
  const double entries = a.sparse_entries ? static_cast<double>(*a.sparse_entries) : all_entries;
  return entries * (size + index_bytes) + vectors * rows * size;
}

Plan make_plan(const MatrixDescription& a, const SolveSettings& settings, bool complex_rhs) {
  SolverOptions options = settings.options;
  options.mixed_precision = settings.precision == Precision::mixed;
  return {.a = a,
          .type = {a.is_complex || complex_rhs, settings.precision == Precision::single},
          .options = options,
          .sparse = calls_for_sparse(a, options.method)};
}

GridOptions grid_options_for(Context& context, const Plan& plan) {
  // It is the adjoint of a wide matrix that gets factored.
  GridOptions options =
      context.grid_options(std::max(plan.a.rows, plan.a.cols), std::min(plan.a.rows, plan.a.cols));
  if (plan.sparse && !context.flags().grid) options.shape = GridShape{context.ranks(), 1};
  return options;
}

// A wide matrix is on the grid that suits its adjoint, whose ranks must share its few rows.
Layout layout_for(const Context& context, const Grid& grid, const Plan& plan) {
  constexpr Index blocks_per_rank = 8;
  if (plan.a.rows >= plan.a.cols || context.flags().block != 0) return context.layout();
  return {.row_block = std::max<Index>(1, plan.a.rows / (blocks_per_rank * grid.shape().rows))};
}

std::optional<Layout> block_cyclic_for(const Context& context, const Grid& grid) {
  if (context.flags().block == 0 && grid.shape().cols == 1) return std::nullopt;
  return context.layout();
}

template <Scalar T>
SystemMatrix<T> read_system_matrix(const Context& context, const Grid& grid, const Plan& plan,
                                   const Source& source, Index rhs_count) {
  const Index m = plan.a.rows;
  const Index n = plan.a.cols;
  const Layout layout = layout_for(context, grid, plan);
  const std::string* const name = std::get_if<std::string>(&source);
  grid.require_memory(
      plan.sparse
          ? plan.bytes() / grid.size() + 2 * Matrix<T>::local_bytes(grid, m, rhs_count, layout)
          : Solver<T>::local_bytes(grid, m, n, rhs_count, layout),
      fmt::format("solving {} ({} x {})", name ? fmt::format("{:?}", *name) : "this matrix", m, n));

  const std::optional<Layout> blocks = block_cyclic_for(context, grid);
  if (name != nullptr) {
    if (plan.sparse) return read_sparse_matrix<T>(grid, *name, blocks);
    return read_matrix<T>(grid, *name, layout);
  }
  io::SharedReader& reader = *std::get<io::SharedReader*>(source);
  if (plan.sparse) return io::read_sparse<T>(reader, grid, blocks);
  return io::read_dense<T>(reader, grid, layout);
}

#define INSTANTIATE(T)                                                                     \
  template SystemMatrix<T> read_system_matrix<T>(const Context&, const Grid&, const Plan&, \
                                                 const Source&, Index);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::cli

#include "apps/cli/solve.hpp"

#include <cmath>

#include "apps/cli/modelled.hpp"
#include "dist/io/naming.hpp"
#include "meshla/meshla.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla::cli {
namespace {

struct Arguments {
  std::string matrix;
  std::string rhs;
  std::string output;
  std::string trace;
  SolverOptions options;
  bool single_precision = false;
};

// What the headers of the files say.
struct Problem {
  MatrixDescription a;
  MatrixDescription b;
  ScalarType type;
};

struct Result {
  Report report;
  // |x - 1| in the infinity norm, where b was made for that solution.
  std::optional<double> forward_error{};
  std::optional<Modelled> modelled{};
};

// Finds all that is wrong with the files, short of their entries, before the long work.
Problem inspect(MPI_Comm comm, const Arguments& arguments) {
  const MatrixDescription a = describe_matrix(comm, arguments.matrix);
  const MatrixDescription b =
      arguments.rhs.empty() ? MatrixDescription{.rows = a.rows, .cols = 1, .one_dimensional = true}
                            : describe_matrix(comm, arguments.rhs);
  require(b.rows == a.rows, "{:?}: the right-hand side is {} x {}, but the matrix {:?} is {} x {}",
          arguments.rhs, b.rows, b.cols, arguments.matrix, a.rows, a.cols);
  if (!arguments.output.empty()) check_writable(comm, arguments.output);
  return {a, b, {a.is_complex || b.is_complex, arguments.single_precision}};
}

// A wide matrix is on the grid that suits its adjoint, whose ranks must share its few rows.
Layout choose_layout(const Context& context, const Grid& grid, const MatrixDescription& a) {
  constexpr Index blocks_per_rank = 8;
  if (a.rows >= a.cols || context.flags().block != 0) return context.layout();
  return {.row_block = std::max<Index>(1, a.rows / (blocks_per_rank * grid.shape().rows))};
}

template <Scalar T>
Matrix<T> ones(const Grid& grid, Index rows, const Layout& layout) {
  Matrix<T> x(grid, rows, 1, layout);
  fill(1, x);
  return x;
}

template <Scalar T>
Matrix<T> times_ones(const ConstMatrixRef<T>& a) {
  Matrix<T> b(a.grid(), a.rows(), 1, layout_of(a));
  multiply(1, Op::none, a, Op::none, ones<T>(a.grid(), a.cols(), layout_of(a)), 0, b);
  return b;
}

template <Scalar T>
double distance_from_ones(const ConstMatrixRef<T>& x) {
  const Matrix<T> difference = ones<T>(x.grid(), x.rows(), layout_of(x));
  add(-1, x, 1, difference);
  return norm(Norm::max, difference);
}

template <Scalar T>
Result solve(Context& context, const Grid& grid, const Arguments& arguments,
             const Problem& problem) {
  const auto start = [&](const std::string& task) {
    logger().info("{}", printable(task));
    context.show_progress(task);
  };
  const Index m = problem.a.rows;
  const Index n = problem.a.cols;
  const Layout layout = choose_layout(context, grid, problem.a);
  grid.require_memory(Solver<T>::local_bytes(grid, m, n, problem.b.cols, layout),
                      fmt::format("solving {:?} ({} x {})", arguments.matrix, m, n));

  start("reading " + arguments.matrix);
  Matrix<T> a = read_matrix<T>(grid, arguments.matrix, layout);
  const bool given_rhs = !arguments.rhs.empty();
  if (given_rhs) start("reading " + arguments.rhs);
  const Matrix<T> b = given_rhs ? read_matrix<T>(grid, arguments.rhs, layout_of(a)) : times_ones(a);

  grid.take_modelled();
  start("scaling and factoring");
  Solver<T> solver =
      io::naming(arguments.matrix, [&] { return Solver<T>(std::move(a), arguments.options); });
  const double factor_seconds = solver.report().seconds;
  start("solving and refining");
  const Solution<T> solution = solver.solve(b);

  Result result{solution.report, {}, grid.take_modelled()};
  result.report.seconds += factor_seconds;
  if (!solution.x) return result;
  if (!given_rhs && m >= n) result.forward_error = distance_from_ones(*solution.x);
  if (!arguments.output.empty()) {
    start("writing " + arguments.output);
    write_matrix(*solution.x, arguments.output, {.one_dimensional = problem.b.one_dimensional});
  }
  return result;
}

constexpr const char* default_rhs = "A times a vector of ones";

std::string shape_of(const Grid& grid) {
  return fmt::format("{}x{}", grid.shape().rows, grid.shape().cols);
}

Record as_record(const Grid& grid, const Arguments& arguments, const Problem& problem,
                 const Result& result) {
  const Report& report = result.report;
  constexpr double null = std::numeric_limits<double>::quiet_NaN();
  Record record;
  record.add("status", std::string(to_string(report.status)))
      .add("method", std::string(to_string(report.method)))
      .add("backend", grid.backend().name())
      .add("rows", problem.a.rows)
      .add("cols", problem.a.cols)
      .add("seconds", report.seconds)
      .add("backward_error", report.backward_error.value_or(null))
      .add("rcond", report.rcond.value_or(null));
  if (!report.ok()) record.add("message", report.message);
  if (report.digits_left) record.add("digits_left", Index{*report.digits_left});
  if (report.residual_norm) record.add("residual_norm", *report.residual_norm);
  if (result.forward_error) record.add("forward_error", *result.forward_error);
  record.add("refinements", Index{report.refinements})
      .add("fallbacks", report.fallbacks)
      .add("matrix", arguments.matrix)
      .add("rhs", arguments.rhs.empty() ? default_rhs : arguments.rhs)
      .add("rhs_count", problem.b.cols)
      .add("type", problem.type.name())
      .add("grid", shape_of(grid))
      .add("threads", Index{grid.threads()});
  add_modelled(record, result.modelled);
  if (report.ok() && !arguments.output.empty()) record.add("output", arguments.output);
  return record;
}

void print_text(Context& context, const Grid& grid, const Arguments& arguments,
                const Problem& problem, const Result& result) {
  const Report& report = result.report;
  const auto line = [&](std::string_view label, std::string_view text) {
    context.print(fmt::format("{:<16}{}", label, text));
  };
  const auto figure = [&](std::string_view label, std::optional<double> value) {
    if (value) line(label, fmt::format("{:.2e}", *value));
  };
  line("matrix", fmt::format("{}, {} x {}, {}", arguments.matrix, problem.a.rows, problem.a.cols,
                             problem.type.name()));
  line("rhs", arguments.rhs.empty() ? default_rhs : arguments.rhs);
  line("backend", fmt::format("{}, grid {}, {} thread{} per rank", grid.backend().name(),
                              shape_of(grid), grid.threads(), grid.threads() == 1 ? "" : "s"));
  for (const std::string& fallback : report.fallbacks) line("gave up", fallback);
  line("method", to_string(report.method));
  line("seconds", fmt::format("{:.3g}", report.seconds));
  if (result.modelled) line("modelled", to_text(*result.modelled));
  figure("rcond", report.rcond);
  if (report.digits_left) {
    line("digits left",
         fmt::format("about {}: the matrix is ill-conditioned", *report.digits_left));
  }
  if (report.backward_error) line("refinements", std::to_string(report.refinements));
  figure("backward error", report.backward_error);
  figure("residual norm", report.residual_norm);
  figure("forward error", result.forward_error);
  if (report.ok()) {
    line("solution", arguments.output.empty() ? "not kept; -o FILE writes it" : arguments.output);
  }
  line("status", to_string(report.status));
  if (!report.ok()) context.print_error(fmt::format("{:?}: {}", arguments.matrix, report.message));
}

class SolveCommand : public Command {
 public:
  std::string name() const override { return "solve"; }
  std::string summary() const override {
    return "Solve A x = b, or a least-squares problem, and check the answer";
  }

  void declare(Flags& flags) override {
    flags.text("A", arguments_.matrix, "A .mtx, .mtx.gz or .npy file, or a generator: random:4096",
               Presence::required);
    flags.text("--rhs", arguments_.rhs, fmt::format("Right-hand sides (default: {})", default_rhs));
    flags.text("-o,--output", arguments_.output, "Write x to this .mtx, .mtx.gz or .npy file");
    std::vector<std::pair<std::string, Method>> methods;
    for (const Method method : {Method::automatic, Method::lu, Method::cholesky, Method::qr}) {
      methods.emplace_back(to_string(method), method);
    }
    flags.choice("--method", arguments_.options.method, methods, "Default: auto, which falls back");
    flags.choice("--precision", arguments_.single_precision, {{"double", false}, {"single", true}},
                 "Default: double");
    flags.choice("--pivot", arguments_.options.pivoting,
                 {{"partial", Pivoting::partial}, {"none", Pivoting::none}},
                 "Row interchanges in LU (default: partial)");
    flags.text("--trace", arguments_.trace, trace_help);
  }

  ExitCode run(Context& context) override {
    const Problem problem = inspect(context.comm(), arguments_);
    // It is the adjoint of a wide matrix that gets factored.
    GridOptions options = context.grid_options(std::max(problem.a.rows, problem.a.cols),
                                               std::min(problem.a.rows, problem.a.cols));
    options.trace = arguments_.trace;
    const Grid grid(context.comm(), options);
    const Result result = with_scalar_type(
        problem.type, [&]<Scalar T>() { return solve<T>(context, grid, arguments_, problem); });
    if (context.flags().json) {
      context.print(as_record(grid, arguments_, problem, result));
    } else {
      print_text(context, grid, arguments_, problem, result);
    }
    return result.report.ok() ? ExitCode::ok : ExitCode::numerical;
  }

 private:
  Arguments arguments_;
};

}  // namespace

std::unique_ptr<Command> make_solve_command() { return std::make_unique<SolveCommand>(); }

}  // namespace meshla::cli

#include "apps/cli/solve.hpp"

#include <array>
#include <filesystem>
#include <limits>

#include "apps/cli/modelled.hpp"
#include "apps/cli/solve_report.hpp"
#include "dist/communicator.hpp"
#include "dist/io/naming.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"
#include "meshla/profile.hpp"
#include "src/formats/file.hpp"
#include "src/log.hpp"

namespace meshla::cli {
namespace {

struct Arguments {
  SolveFiles files;
  SolveSettings settings;
  bool ensemble = false;
  bool keep_partial = false;
  std::string trace;
};

// An ensemble is complex if any of its samples is.
MatrixDescription describe_samples(MPI_Comm comm, const std::vector<std::string>& sources) {
  MatrixDescription first = describe_matrix(comm, sources.front());
  for (const std::string& source : std::span(sources).subspan(1)) {
    const MatrixDescription a = describe_matrix(comm, source);
    require(a.rows == first.rows && a.cols == first.cols,
            "{:?}: it is {} x {}, but the first sample, {:?}, is {} x {}", source, a.rows, a.cols,
            sources.front(), first.rows, first.cols);
    first.is_complex = first.is_complex || a.is_complex;
  }
  return first;
}

void check_outputs(MPI_Comm comm, const SolveFiles& files, const std::string& trace) {
  if (!files.output.empty()) check_writable(comm, files.output);
  const auto resolved = [](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  const std::array<std::pair<std::string_view, std::string>, 3> outputs{
      {{"-o", files.output}, {"--history", files.history}, {"--trace", trace}}};
  for (auto output = outputs.begin() + 1; output != outputs.end(); ++output) {
    if (output->second.empty()) continue;
    io::naming(output->second, [&] {
      Communicator::duplicate(comm).on_root([&] {
        const formats::OutputFile discarded(output->second);
        for (auto other = outputs.begin(); other != output; ++other) {
          require(other->second.empty() || resolved(other->second) != resolved(output->second),
                  "{} and {} name the same file", output->first, other->first);
        }
      });
    });
  }
}

// Finds all that is wrong with the files, short of their entries, before the long work.
SolveRun inspect(MPI_Comm comm, const Arguments& arguments) {
  const SolveFiles& files = arguments.files;
  const Index samples = std::ssize(files.matrices);
  const Method method = arguments.settings.options.method;
  require(arguments.ensemble || samples == 1,
          "{} matrices were given: name right-hand sides with --rhs, or add --ensemble", samples);
  require(arguments.ensemble || !arguments.keep_partial, "--keep-partial needs --ensemble");
  require(!arguments.ensemble || method == Method::automatic || is_iterative(method),
          "--ensemble needs the method auto, cg, gmres or bicgstab, not {}", to_string(method));

  const MatrixDescription a = describe_samples(comm, files.matrices);
  const MatrixDescription b =
      files.rhs.empty() ? MatrixDescription{.rows = a.rows, .cols = 1, .one_dimensional = true}
                        : describe_matrix(comm, files.rhs);
  require(b.rows == a.rows, "{:?}: the right-hand side is {} x {}, but the matrix {:?} is {} x {}",
          files.rhs, b.rows, b.cols, files.matrices.front(), a.rows, a.cols);
  require(!arguments.ensemble || b.cols == 1 || b.cols == samples,
          "{:?}: it has {} columns, but {} samples need one for all or one each", files.rhs, b.cols,
          samples);
  require(a.rows == a.cols || !(arguments.ensemble || is_iterative(method)),
          "{:?}: Krylov methods need a square matrix, and this one is {} x {}",
          files.matrices.front(), a.rows, a.cols);
  check_outputs(comm, files, arguments.trace);

  Plan plan = make_plan(a, arguments.settings, b.is_complex);
  plan.sparse = plan.sparse || arguments.ensemble;
  return {files, plan, b, arguments.ensemble};
}

/// The long work of the command, which fills in `run`.
template <Scalar T>
class Solving {
 public:
  Solving(Context& context, const Grid& grid, SolveRun& run)
      : context_(context), grid_(grid), run_(run) {}

  void run(bool keep_partial) {
    const std::optional<Matrix<T>> x = run_.ensemble ? solve_ensemble() : solve_one();
    if (!files_.history.empty()) write_history(grid_, run_);
    const Index failures = run_.failures();
    const bool partial = keep_partial && failures < std::ssize(run_.results);
    if (files_.output.empty() || (failures > 0 && !partial)) return;
    start("writing " + files_.output);
    write_matrix(*x, files_.output, {.one_dimensional = run_.b.one_dimensional && !run_.ensemble});
    run_.wrote_output = true;
  }

 private:
  void start(const std::string& task) {
    logger().info("{}", printable(task));
    context_.show_progress(task);
  }

  std::optional<Matrix<T>> solve_one() {
    const std::string& source = files_.matrices.front();
    start("reading " + source);
    SystemMatrix<T> a = read_system_matrix<T>(context_, grid_, plan_, source, run_.b.cols);
    const Matrix<T> b = files_.rhs.empty()
                            ? std::visit([&](const auto& each) { return times_ones(each); }, a)
                            : read_rhs(plan_.sparse ? layout_ : layout_of(std::get<Matrix<T>>(a)));

    grid_.take_modelled();
    start(plan_.sparse ? "preconditioning" : "scaling and factoring");
    Solver<T> solver = io::naming(source, [&] { return make_solver<T>(std::move(a), plan_); });
    const double factor_seconds = solver.report().seconds;
    start(plan_.sparse ? "iterating" : "solving and refining");
    Solution<T> solution = io::naming(source, [&] { return solver.solve(b); });

    Result result{std::move(solution.report), {}, grid_.take_modelled()};
    result.report.seconds += factor_seconds;
    if (solution.x) result.forward_error = forward_error(*solution.x);
    run_.results.push_back(std::move(result));
    return std::move(solution.x);
  }

  std::optional<Matrix<T>> solve_ensemble() {
    const Index samples = std::ssize(files_.matrices);
    grid_.require_memory(
        plan_.bytes() / grid_.size() * static_cast<double>(std::min(samples, most_samples)) / 2 +
            Matrix<T>::local_bytes(grid_, plan_.a.rows, run_.b.cols, layout_),
        fmt::format("an ensemble of {:?} ({} x {})", files_.matrices.front(), plan_.a.rows,
                    plan_.a.cols));
    std::optional<Matrix<T>> b;
    if (!files_.rhs.empty()) b = read_rhs(layout_);
    // Unless the solutions are kept, each batch overwrites the one before.
    const bool kept = !files_.output.empty();
    Matrix<T> x(grid_, plan_.a.cols, kept ? samples : std::min(samples, most_samples), layout_);
    for_each_piece({0, samples}, most_samples, [&](Range batch) {
      solve_batch(batch, b, x.col_block(kept ? batch : Range{0, batch.size()}));
    });
    return x;
  }

  void solve_batch(Range batch, const std::optional<Matrix<T>>& rhs,
                   const MatrixRef<T>& solutions) {
    const std::string which =
        fmt::format("samples {} to {} of {}", batch.begin + 1, batch.end, files_.matrices.size());
    start("reading " + which);
    const SparseMatrix<T> a =
        read_ensemble<T>(grid_, std::span(files_.matrices).subspan(batch.begin, batch.size()),
                         block_cyclic_for(context_, grid_), files_.matrices.front());
    Vector<T> b = rhs ? a.make_y() : row_sums(a);
    if (rhs) redistribute(rhs->col_block(rhs->cols() == 1 ? Range{0, 1} : batch), b);

    grid_.take_modelled();
    start("solving " + which);
    const double begun = MPI_Wtime();
    Vector<T> x = a.make_x();
    std::vector<Report> reports =
        io::naming(batch.size() == 1 ? files_.matrices[batch.begin] : which,
                   [&] { return KrylovSolver<T>(a, plan_.options).solve(b, x); });
    const double seconds_each = (MPI_Wtime() - begun) / static_cast<double>(batch.size());
    std::optional<Modelled> modelled = grid_.take_modelled();

    redistribute(x, solutions);
    for (Index k = 0; k < batch.size(); ++k) {
      Result result{std::move(reports[k]), {}, modelled};
      result.report.seconds = seconds_each;
      const MatrixRef<T> column = solutions.col_block({k, k + 1});
      if (result.report.ok()) {
        result.forward_error = forward_error(column);
      } else {
        fill(std::numeric_limits<Real<T>>::quiet_NaN(), column);
      }
      if (files_.history.empty()) result.report.history = std::vector<double>();
      run_.results.push_back(std::move(result));
    }
  }

  Matrix<T> read_rhs(const Layout& layout) {
    start("reading " + files_.rhs);
    return read_matrix<T>(grid_, files_.rhs, layout);
  }

  Matrix<T> ones(Index rows, const Layout& layout) const {
    Matrix<T> x(grid_, rows, 1, layout);
    fill(1, x);
    return x;
  }

  Vector<T> row_sums(const SparseMatrix<T>& a) const {
    Vector<T> x = a.make_x();
    Vector<T> y = a.make_y();
    redistribute(ones(a.cols(), layout_), x);
    multiply(1, a, x, 0, y);
    return y;
  }

  Matrix<T> times_ones(const SparseMatrix<T>& a) const {
    Matrix<T> b(grid_, a.rows(), 1, layout_);
    redistribute(row_sums(a), b);
    return b;
  }

  Matrix<T> times_ones(const Matrix<T>& a) const {
    Matrix<T> b(grid_, a.rows(), 1, layout_of(a));
    multiply(1, Op::none, a, Op::none, ones(a.cols(), layout_of(a)), 0, b);
    return b;
  }

  std::optional<double> forward_error(const ConstMatrixRef<T>& x) const {
    if (!files_.rhs.empty() || plan_.a.rows < plan_.a.cols) return std::nullopt;
    const Matrix<T> difference = ones(x.rows(), layout_of(x));
    add(-1, x, 1, difference);
    return norm(Norm::max, difference);
  }

  Context& context_;
  const Grid& grid_;
  SolveRun& run_;
  const SolveFiles& files_ = run_.files;
  const Plan& plan_ = run_.plan;
  Layout layout_ = layout_for(context_, grid_, plan_);
};

class SolveCommand : public Command {
 public:
  std::string name() const override { return "solve"; }
  std::string summary() const override {
    return "Solve A x = b, or a least-squares problem, and check the answer";
  }

  void declare(Flags& flags) override {
    SolveFiles& files = arguments_.files;
    flags.texts("A", files.matrices, "A .mtx, .mtx.gz or .npy file, or a generator: random:4096",
                Presence::required);
    flags.text("--rhs", files.rhs, fmt::format("Right-hand sides (default: {})", default_rhs));
    flags.text("-o,--output", files.output, "Write x to this .mtx, .mtx.gz or .npy file");
    arguments_.settings.declare(flags);
    flags.text("--history", files.history, "Write the residual of each iteration to this CSV file");
    flags.toggle("--ensemble", arguments_.ensemble,
                 "Solve with several sparse matrices that share a pattern");
    flags.toggle("--keep-partial", arguments_.keep_partial,
                 "Write x even if some samples fail, with NaN in their columns");
    flags.text("--trace", arguments_.trace, trace_help);
  }

  ExitCode run(Context& context) override {
    SolveRun run = inspect(context.comm(), arguments_);
    GridOptions options = grid_options_for(context, run.plan);
    options.trace = arguments_.trace;
    const Grid grid(context.comm(), options);
    with_scalar_type(run.plan.type, [&]<Scalar T>() {
      Solving<T>(context, grid, run).run(arguments_.keep_partial);
    });
    write_trace(grid);
    if (!run.files.history.empty() && !run.plan.sparse) {
      context.warn("the history is empty, as the method is direct; --method can name another");
    }
    print_run(context, grid, run);
    return run.failures() == 0 ? ExitCode::ok : ExitCode::numerical;
  }

 private:
  Arguments arguments_;
};

}  // namespace

std::unique_ptr<Command> make_solve_command() { return std::make_unique<SolveCommand>(); }

}  // namespace meshla::cli

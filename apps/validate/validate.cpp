#include "apps/validate/validate.hpp"

#include <array>

#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/generators.hpp"
#include "meshla/io.hpp"
#include "src/fail.hpp"

namespace meshla::validate {
namespace {

const std::vector<std::string> all_ops{"lu", "cholesky", "qr", "gemm", "transpose", "spmv"};

// Odd, and several blocks on each rank of a small grid.
constexpr Index default_order = 301;
constexpr Index generated_block = 32;

struct Input {
  std::string kind;
  Index rows = 0;
  Index cols = 0;
  /// Empty for a generated matrix.
  std::string source{};
};

// Three grids of one shape: two for meshla, and one in host memory for the reference.
struct Grids {
  std::array<Schedule, 2> schedules;
  Grid host;
};

Grids make_grids(cli::Context& context, const Input& input) {
  GridOptions options = context.grid_options(input.rows, input.cols);
  options.progress = nullptr;
  const Grid tuned(context.comm(), options);
  options.tuning = tuned.tuning();
  options.tuning->keep_distributed = true;
  return {{{{"tuned", tuned}, {"distributed", Grid(context.comm(), options)}}},
          Grid(context.comm(), {.shape = tuned.shape(), .backend = "host", .threads = 1})};
}

template <Scalar T>
Matrix<T> make_input(const reference::Scalapack<T>& scalapack, const Input& input,
                     const std::string& op) {
  // Made even for a file, since it refuses what ScaLAPACK cannot index before anything is read.
  Matrix<T> a = scalapack.matrix(input.rows, input.cols);
  if (!input.source.empty())
    return read_matrix<T>(scalapack.grid(), input.source, scalapack.layout());
  if (op == "cholesky") {
    // With the diagonal that this gives, of size n, the updates would be too small to matter. The
    // rest of the matrix has a norm below sqrt(n).
    fill_spd(a);
    const auto diagonal = static_cast<Real<T>>(1 + std::sqrt(a.rows()));
    change_entries(a, Mask::diagonal(), [&](T) { return T{diagonal}; });
  } else {
    fill_random(a);
  }
  if (op == "spmv") {
    // From row to row the share of entries halves, from all of them to hardly any.
    for_each_entry<T>(a, {}, [&](Index i, Index j) {
      T& entry = a.local()(i, j);
      const auto halvings = static_cast<int>(a.row_axis().global_index(i) % 10);
      const auto draw = std::abs(std::real(entry)) * 2;
      entry = std::ldexp(draw, halvings) <= 1 ? entry : T{};
    });
  }
  return a;
}

template <Scalar T>
void run_checks(const std::string& op, const Input& input, Trial<T>& trial) {
  if (op == "lu") check_lu(trial);
  if (op == "cholesky") check_cholesky(trial);
  if (op == "qr") check_qr(trial);
  if (op == "gemm") check_gemm(trial);
  if (op == "spmv") check_spmv(trial, input.source);
  if (op == "transpose") check_transpose(trial);
}

class ValidateCommand final : public cli::Command {
 public:
  std::string name() const override { return "validate"; }
  std::string summary() const override { return "Check meshla's results against ScaLAPACK"; }

  void declare(cli::Flags& flags) override {
    flags.text("A", source_,
               "A matrix file or generator (default: square, tall and wide random ones)");
    std::vector<std::pair<std::string, std::vector<std::string>>> ops{{"all", all_ops}};
    for (const std::string& op : all_ops) ops.push_back({op, {op}});
    flags.choice("--op", ops_, ops, "What to check (default: all)");

    std::vector<std::pair<std::string, std::vector<cli::ScalarType>>> types{{"all", all_types()}};
    for (const cli::ScalarType type : all_types()) types.push_back({type.name(), {type}});
    flags.choice("--type", types_, types,
                 "Scalar type (default: all, or with A its own, in double)");
    flags.number("--n", order_, 1, 1'000'000, "Order of the generated matrices (default: 301)");
    flags.text("--scalapack", library_,
               "The shared ScaLAPACK library (default: that of the build)");
  }

  cli::ExitCode run(cli::Context& context) override {
    Findings findings(context);
    const std::vector<Input> inputs =
        source_.empty() ? generated_inputs() : given_input(context, findings);
    const Grid grid = context.make_grid(1, 1);
    reference::set_blas_threads(grid.threads(), grid.threads());
    const reference::Library library =
        reference::load_libraries(grid, {&library_, 1}).references.front();
    context.print(fmt::format("meshla on the {} backend and {} rank(s), against {}",
                              grid.backend().name(), grid.size(), library.description()));
    context.print("");

    for (const std::string& op : ops_) {
      for (const Input& input : inputs) {
        if (op == "cholesky" && source_.empty() && input.kind != "square") continue;
        run_trials(context, library, op, input, findings);
      }
    }
    findings.print_table();
    require(!findings.empty(), "no check applies to {}", source_);
    return findings.passed() ? cli::ExitCode::ok : cli::ExitCode::numerical;
  }

 private:
  static std::vector<cli::ScalarType> all_types() {
    std::vector<cli::ScalarType> types;
    for (const auto& entry : cli::scalar_types()) types.push_back(entry.second);
    return types;
  }

  std::vector<Input> generated_inputs() {
    if (types_.empty()) types_ = all_types();
    const Index order = order_ != 0 ? order_ : default_order;
    const Index longer = order + ceil_div(order, 3);
    const Index shorter = ceil_div(order, 2);
    return {{"square", order, order}, {"tall", longer, shorter}, {"wide", shorter, longer}};
  }

  std::vector<Input> given_input(cli::Context& context, Findings& findings) {
    require(order_ == 0, "--n applies only to generated matrices, not to {}", source_);
    const MatrixDescription given = describe_matrix(context.comm(), source_);
    require(given.rows > 0 && given.cols > 0, "{} has no entries to check", source_);
    if (types_.empty()) types_ = {{.is_complex = given.is_complex}};
    std::erase_if(types_, [&](cli::ScalarType type) {
      const bool unfit = given.is_complex && !type.is_complex;
      if (unfit) findings.skip({.op = "all", .type = type.name()}, "the matrix is complex");
      return unfit;
    });
    return {{"given", given.rows, given.cols, source_}};
  }

  void run_trials(cli::Context& context, const reference::Library& library, const std::string& op,
                  const Input& input, Findings& findings) const {
    const Grids grids = make_grids(context, input);
    const bool generated = input.source.empty();
    Index block =
        generated ? generated_block
                  : grids.schedules.front().grid.tuning().block(std::min(input.rows, input.cols));
    if (context.flags().block != 0) block = context.flags().block;
    // A longer block is the same layout, and ScaLAPACK's workspace grows with its square.
    block = std::min(block, std::max(input.rows, input.cols));

    const std::string label = fmt::format("{} {}x{}", input.kind, input.rows, input.cols);
    for (const cli::ScalarType type : types_) {
      context.show_progress(fmt::format("{}, {}, {}", op, label, type.name()));
      cli::with_scalar_type(type, [&]<Scalar T>() {
        reference::Scalapack<T> scalapack(library, grids.host, block);
        std::optional<Matrix<T>> a;
        try {
          a.emplace(make_input(scalapack, input, op));
        } catch (const Error& error) {
          // A file that served in double precision may hold entries beyond the range of single.
          if (!type.is_single || error.kind() != Error::Kind::input || findings.empty()) throw;
          return findings.skip({.op = "all", .type = type.name()}, error.what());
        }
        Trial<T> trial(scalapack, *a, generated, grids.schedules, {op, label, type.name()},
                       findings);
        run_checks(op, input, trial);
      });
    }
  }

  std::string source_;
  std::vector<std::string> ops_ = all_ops;
  std::vector<cli::ScalarType> types_;
  Index order_ = 0;
  std::string library_{reference::default_library};
};

}  // namespace

std::unique_ptr<cli::Command> make_command() { return std::make_unique<ValidateCommand>(); }

}  // namespace meshla::validate

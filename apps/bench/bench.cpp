#include "apps/bench/bench.hpp"

#include <bit>
#include <cstdlib>

#include "apps/bench/report.hpp"
#include "apps/bench/sparse_bench.hpp"
#include "apps/bench/transposition.hpp"
#include "apps/cli/modelled.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

class BenchCommand final : public cli::Command {
 public:
  std::string name() const override { return "bench"; }
  std::string summary() const override {
    return "Time meshla beside ScaLAPACK and other libraries at their best";
  }

  void declare(cli::Flags& flags) override {
    flags.text("OP", selection_.ops,
               "lu, cholesky, qr, solve, gemm, panel, transpose, spmv, krylov, ensemble or all; or "
               "several, "
               "with commas",
               cli::Presence::required);
    flags.text("A", sparse_.source, "A matrix file or generator, for spmv, krylov and ensemble");
    flags.number("--m", selection_.m, 1, largest_size, "Rows (default: as many as columns)");
    flags.text("--n", selection_.n, "Columns, or several with commas (default: a sweep)");
    flags.number("--k", selection_.k, 1, largest_size,
                 "Inner dimension of gemm (default: n), right-hand sides of solve (default: 1), or "
                 "columns of ensemble (default: 16)");
    flags.scalar_type(selection_.type);
    flags.choice("--uplo", selection_.uplo, {{"lower", Uplo::lower}, {"upper", Uplo::upper}},
                 "Triangle of cholesky (default: lower)");
    flags.choice("--method", method_,
                 {{"lu", Method::lu},
                  {"cholesky", Method::cholesky},
                  {"qr", Method::qr},
                  {"cg", Method::cg},
                  {"gmres", Method::gmres},
                  {"bicgstab", Method::bicgstab}},
                 "Of panel (default: lu, and several in a sweep), or of krylov and ensemble "
                 "(default: cg if A is symmetric, or else bicgstab)");
    flags.number("--rounds", rounds_, 1, 1000, "Turns for each side (default: 2 to 5, by size)");
    flags.text("--trace", trace_, cli::trace_help);
    flags.number("--samples", sparse_.samples, 4, 32,
                 "Of ensemble: 4, 8, 16 or 32 (default: 8, and all in a sweep)");
    flags.fraction("--tol", sparse_.solver.tolerance,
                   "Relative residual of krylov and ensemble (default: 1e-10)");
    flags.text(
        "--peers", sparse_peers_,
        "Of spmv and krylov: eigen, petsc, mkl or cusparse, with commas (default: those found)");
    flags.toggle("--no-peer", no_peer_, "Time meshla alone");
    flags.text(
        "--scalapack", libraries_,
        "Shared ScaLAPACK libraries to race, with commas; 'default' is the one of the build");
    flags.text("--peer-nb", peer_blocks_,
               "Block sizes for the peer, with commas (default: a search from 32 to 256)");
    flags.text("--peer-kernel", peer_kernel_,
               "OpenBLAS kernel, such as Haswell (default: the one that it picks)");
  }

  cli::ExitCode run(cli::Context& context) override {
    const bool has_dense = divide_selection();
    // Some systems set these to values that halve the speed of OpenBLAS.
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    if (!peer_kernel_.empty()) setenv("OPENBLAS_CORETYPE", peer_kernel_.c_str(), /*overwrite=*/1);
    const bool dense_passed = !has_dense || run_dense(context);
    const bool sparse_passed = sparse_.ops.empty() || run_sparse(context, sparse_);
    return dense_passed && sparse_passed ? cli::ExitCode::ok : cli::ExitCode::numerical;
  }

 private:
  /// Moves the sparse operations and their flags to `sparse_`. Returns whether any other is left.
  bool divide_selection() {
    std::vector<std::string> dense;
    const bool in_double = !selection_.type.is_single && !selection_.type.is_complex;
    for (const std::string& op : split_list(selection_.ops)) {
      const bool sparse = std::count(sparse_ops.begin(), sparse_ops.end(), op) != 0;
      (sparse ? sparse_.ops : dense).push_back(op);
      if (op == "all" && in_double) sparse_.ops = sparse_ops;
    }
    selection_.ops = fmt::format("{}", fmt::join(dense, ","));
    const bool has_dense = !dense.empty() || sparse_.ops.empty();
    const auto has = [&](const char* op) {
      return std::count(sparse_.ops.begin(), sparse_.ops.end(), op) != 0;
    };
    require(sparse_.source.empty() || !has_dense,
            "a matrix applies only to spmv, krylov and ensemble; give others a size with --n");
    require(sparse_.samples == 0 || has("ensemble"), "--samples applies only to ensemble");
    require(sparse_peers_.empty() || has("spmv") || has("krylov"),
            "--peers applies only to spmv and krylov");
    require(
        (!is_iterative(method_) && !sparse_.solver.tolerance) || has("krylov") || has("ensemble"),
        "--tol and a Krylov --method apply only to krylov and ensemble");
    if (is_iterative(method_)) {
      sparse_.solver.method = method_;
    } else if (method_ != Method::automatic) {
      require(has_dense, "--method {} applies only to panel", to_string(method_));
      selection_.panel_methods = {method_ == Method::lu   ? Routine::lu
                                  : method_ == Method::qr ? Routine::qr
                                                          : Routine::cholesky};
    }
    if (sparse_.ops.empty()) return true;

    require(in_double, "spmv, krylov and ensemble are timed in double only");
    require(has_dense || trace_.empty(), "--trace applies only to dense operations");
    require(has_dense || selection_.k == 0 || has("ensemble"),
            "--k applies only to gemm, solve and ensemble");
    require(
        sparse_.samples == 0 || std::has_single_bit(static_cast<std::uint64_t>(sparse_.samples)),
        "--samples must be 4, 8, 16 or 32");
    sparse_.orders = parse_sizes("--n", selection_.n, largest_size);
    sparse_.columns = selection_.k;
    if (selection_.m != 0) {
      // The tall matrix of an ensemble may be named by its two sides.
      if (!has_dense && has("ensemble") && sparse_.orders.size() == 1 && sparse_.columns == 0) {
        sparse_.columns = sparse_.orders.front();
      } else {
        require(sparse_.orders.empty() || sparse_.orders == std::vector{selection_.m},
                "a generated sparse matrix is square, so --m and --n must agree");
      }
      sparse_.orders = {selection_.m};
    }
    require(sparse_.source.empty() || sparse_.orders.empty(),
            "--m and --n apply only to generated matrices, not to {}", sparse_.source);
    sparse_.rounds = rounds_;
    if (no_peer_ || !sparse_peers_.empty())
      sparse_.peers = split_list(no_peer_ ? "" : sparse_peers_);
    return has_dense;
  }

  bool run_dense(cli::Context& context) {
    selection_.emulated = context.make_grid(1, 1).take_modelled().has_value();
    const std::vector<Problem> problems = list_problems(selection_);
    require(trace_.empty() || (selection_.emulated && problems.size() == 1),
            "--trace needs the sunway backend, one operation and one size");
    constexpr Index largest_block = 4096;
    std::vector<Index> peer_blocks = parse_sizes("--peer-nb", peer_blocks_, largest_block);
    const Rules rules = prepare_peers(context, {{}, std::move(peer_blocks), rounds_, trace_});
    if (!problems.empty()) print_columns(context, !rules.libraries.empty() || rules.cusolver);
    Race race(context, rules);

    std::vector<Result> results;
    bool passed = true;
    for (const Problem& problem : problems) {
      results.push_back(race.run(problem));
      print_result(context, results.back());
      passed &= results.back().passed();
    }
    print_summaries(context, results);
    if (selection_.includes("transpose")) passed &= race_transpositions(context, selection_, rules);
    return passed;
  }

  Rules prepare_peers(cli::Context& context, Rules rules) const {
    const Grid grid = context.make_grid(1, 1);
    std::vector<reference::Library>& libraries = rules.libraries;
    if (!no_peer_ && grid.backend().name() == "cuda") {
      if (grid.size() == 1) {
        rules.cusolver = {.number = 1, .name = "cuSOLVER", .path = "libcusolver", .kernel = ""};
      } else {
        context.warn("cuSOLVER runs on one rank only, so there is no peer");
      }
    } else if (!no_peer_) {
      libraries = reference::load_libraries(grid, split_list(libraries_));
      require(!libraries.empty(), "--scalapack names no library");
    }
    print_heading(context, grid, rules.cusolver ? std::vector{*rules.cusolver} : libraries);
    return rules;
  }

  Selection selection_;
  SparseSelection sparse_;
  std::string sparse_peers_;
  Method method_ = Method::automatic;
  Index rounds_ = 0;
  bool no_peer_ = false;
  std::string libraries_{reference::default_library};
  std::string peer_blocks_;
  std::string peer_kernel_;
  std::string trace_;
};

}  // namespace

std::unique_ptr<cli::Command> make_command() { return std::make_unique<BenchCommand>(); }

}  // namespace meshla::bench

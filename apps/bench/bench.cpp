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
    flags.text("OP", lists_.ops, list_operations() + "; or several, with commas",
               cli::Presence::required);
    flags.text("A", sparse_.source, "A matrix file or generator, for spmv, krylov and ensemble");
    flags.number("--m", selection_.m, 1, largest_size, "Rows (default: as many as columns)");
    flags.text("--n", lists_.n, "Columns, or several with commas (default: a sweep)");
    flags.text("--k", lists_.k,
               "Inner dimension of a product (default: n), right-hand sides (default: 1), or "
               "columns of ensemble (default: 16); or several, with commas");
    flags.toggle("--small", selection_.small, "Sweep n = 32 to 512");
    flags.text(
        "--type", lists_.types,
        "double, float, complex-double, complex-float or all, with commas (default: double)");
    flags.choice("--precision", selection_.is_mixed, {{"full", false}, {"mixed", true}},
                 "Of meshla's solve and posv: mixed factors in single, and refines to double");
    flags.text("--interface", lists_.interfaces,
               "api, solver, drop-in, cli, service or all, with commas (default: api)");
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
    flags.number("--rounds", rules_.rounds, 1, 1000,
                 "Turns for each side (default: 2 to 5, by size)");
    flags.text("--trace", rules_.trace, cli::trace_help);
    flags.number("--samples", sparse_.samples, 4, 32,
                 "Of ensemble: 4, 8, 16 or 32 (default: 8, and all in a sweep)");
    flags.fraction("--tol", sparse_.solver.tolerance,
                   "Relative residual of krylov and ensemble (default: 1e-10)");
    flags.text(
        "--peers", lists_.sparse_peers,
        "Of spmv and krylov: eigen, petsc, mkl or cusparse, with commas (default: those found)");
    flags.toggle("--no-peer", no_peer_, "Time meshla alone");
    flags.text(
        "--scalapack", lists_.libraries,
        "Shared ScaLAPACK libraries to race, with commas; 'default' is the one of the build");
    flags.text("--peer-nb", lists_.peer_blocks,
               "Block sizes for the peer, with commas (default: a search from 32 to 256)");
    flags.text("--peer-kernel", peer_kernel_,
               "OpenBLAS kernel, such as Haswell (default: the one that it picks)");
    flags.text("--simd", simd_, "meshla's SIMD target, such as AVX2 (default: the best)");
  }

  cli::ExitCode run(cli::Context& context) override {
    parse_lists();
    const bool has_dense = divide_selection();
    // Some systems set these to values that halve the speed of OpenBLAS.
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    if (!peer_kernel_.empty()) setenv("OPENBLAS_CORETYPE", peer_kernel_.c_str(), /*overwrite=*/1);
    if (!simd_.empty()) setenv("MESHLA_SIMD", simd_.c_str(), /*overwrite=*/1);
    const int threads = context.make_grid(1, 1).threads();
    reference::set_blas_threads(threads, threads);
    const bool dense_passed = !has_dense || run_dense(context);
    const bool sparse_passed = sparse_.ops.empty() || run_sparse(context, sparse_);
    return dense_passed && sparse_passed ? cli::ExitCode::ok : cli::ExitCode::numerical;
  }

 private:
  void parse_lists() {
    constexpr Index largest_block = 4096;
    selection_.n = parse_sizes("--n", lists_.n, largest_size);
    selection_.k = parse_sizes("--k", lists_.k, largest_size);
    if (!lists_.types.empty()) selection_.types = parse_types(lists_.types);
    if (!lists_.interfaces.empty()) selection_.interfaces = parse_interfaces(lists_.interfaces);
    require(rules_.trace.empty() || selection_.interfaces == std::vector{Interface::api},
            "--trace applies only to the interface api");
    rules_.interfaces = selection_.interfaces;
    rules_.peer_blocks = parse_sizes("--peer-nb", lists_.peer_blocks, largest_block);
  }

  /// Gives the sparse operations and their flags to `sparse_`. Returns whether any other is left.
  bool divide_selection() {
    std::vector<std::string>& dense = selection_.ops;
    const cli::ScalarType type = selection_.types.front();
    const bool in_double = selection_.types.size() == 1 && !type.is_single && !type.is_complex;
    for (const std::string& op : split_list(lists_.ops)) {
      if (op == "all") {
        dense = {"lu", "cholesky", "qr", "solve", "gemm", "panel", "transpose"};
        if (in_double) sparse_.ops = sparse_ops;
        continue;
      }
      const bool sparse = std::count(sparse_ops.begin(), sparse_ops.end(), op) != 0;
      (sparse ? sparse_.ops : dense).push_back(op);
    }
    const bool has_dense = !dense.empty() || sparse_.ops.empty();
    const auto has = [&](const char* op) {
      return std::count(sparse_.ops.begin(), sparse_.ops.end(), op) != 0;
    };
    require(sparse_.source.empty() || !has_dense,
            "a matrix applies only to spmv, krylov and ensemble; give others a size with --n");
    require(sparse_.samples == 0 || has("ensemble"), "--samples applies only to ensemble");
    require(lists_.sparse_peers.empty() || has("spmv") || has("krylov"),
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
    require(has_dense || rules_.trace.empty(), "--trace applies only to dense operations");
    require(has_dense || selection_.k.empty() || has("ensemble"),
            "--k applies only to products, solves and ensemble");
    require(
        sparse_.samples == 0 || std::has_single_bit(static_cast<std::uint64_t>(sparse_.samples)),
        "--samples must be 4, 8, 16 or 32");
    sparse_.orders = selection_.n;
    require(!has("ensemble") || selection_.k.size() < 2, "ensemble takes only one --k");
    if (!selection_.k.empty()) sparse_.columns = selection_.k.front();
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
    sparse_.rounds = rules_.rounds;
    if (no_peer_ || !lists_.sparse_peers.empty())
      sparse_.peers = split_list(no_peer_ ? "" : lists_.sparse_peers);
    return has_dense;
  }

  bool run_dense(cli::Context& context) {
    const Grid grid = context.make_grid(1, 1);
    selection_.emulated = grid.take_modelled().has_value();
    selection_.origin = {grid.shape(), context.flags().block};
    const std::vector<Problem> problems = list_problems(selection_);
    require(rules_.trace.empty() || problems.size() == 1,
            "--trace needs one dense operation and one size");
    load_libraries(context, grid);
    if (!problems.empty()) print_columns(context, !rules_.libraries.empty() || rules_.cusolver);
    Race race(context, rules_);

    std::vector<Result> results;
    bool passed = true;
    for (const Problem& problem : problems) {
      for (const Result& result : race.run(problem)) {
        print_result(context, results.emplace_back(result));
        passed &= result.passed();
      }
    }
    print_summaries(context, results);
    if (selection_.includes("transpose"))
      passed &= race_transpositions(context, selection_, rules_);
    return passed;
  }

  void load_libraries(cli::Context& context, const Grid& grid) {
    std::vector<std::string> paths;
    if (!no_peer_ && grid.backend().name() == "cuda") {
      if (grid.size() == 1) {
        rules_.cusolver = {.number = 1, .name = "cuSOLVER", .path = "libcusolver"};
      } else {
        context.warn("cuSOLVER runs on one rank only, so there is no peer");
      }
    } else if (!no_peer_) {
      paths = split_list(lists_.libraries);
    }
    const std::vector<Interface>& interfaces = rules_.interfaces;
    const reference::Libraries loaded = reference::load_libraries(
        grid, paths, std::count(interfaces.begin(), interfaces.end(), Interface::drop_in) != 0);
    rules_.libraries = loaded.references;
    rules_.drop_in = loaded.drop_in;
    print_heading(context, grid,
                  rules_.cusolver ? std::vector{*rules_.cusolver} : rules_.libraries);
  }

  /// The flags that are lists with commas, as they were given.
  struct {
    std::string ops;
    std::string n;
    std::string k;
    std::string types;
    std::string interfaces;
    std::string sparse_peers;
    std::string libraries{reference::default_library};
    std::string peer_blocks;
  } lists_;
  Selection selection_;
  SparseSelection sparse_;
  Rules rules_;
  Method method_ = Method::automatic;
  bool no_peer_ = false;
  std::string peer_kernel_;
  std::string simd_;
};

}  // namespace

std::unique_ptr<cli::Command> make_command() { return std::make_unique<BenchCommand>(); }

}  // namespace meshla::bench

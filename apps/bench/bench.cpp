#include "apps/bench/bench.hpp"

#include <bit>
#include <cstdlib>

#include "apps/bench/everything.hpp"
#include "apps/bench/programme.hpp"
#include "apps/cli/modelled.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

cli::ExitCode exit_code(bool passed) {
  return passed ? cli::ExitCode::ok : cli::ExitCode::numerical;
}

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
    flags.fraction(
        "--tol", sparse_.solver.tolerance,
        "Relative residual of krylov and ensemble (default: 1e-10, or 1e-5 in single precision)");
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
    const Grid grid = context.make_grid(1, 1);
    if (is_all()) {
      const int threads = threads_for_one_rank(context, grid);
      reference::set_blas_threads(grid.threads(), std::max(grid.threads(), threads));
      load_libraries(context, grid);
      return exit_code(run_everything(context, selection_, sparse_, rules_, threads));
    }

    const Programme programme = make_programme(fitted_to(context, selection_), sparse_);
    require(rules_.trace.empty() || programme.dense.size() == 1,
            "--trace needs one dense operation and one size");
    reference::set_blas_threads(grid.threads(), grid.threads());
    if (has_dense) load_libraries(context, grid);
    const std::vector<Standing> standings = run_programme(context, programme, rules_);
    return exit_code(
        std::all_of(standings.begin(), standings.end(), std::mem_fn(&Standing::passed)));
  }

 private:
  bool is_all() const { return lists_.ops == "all"; }

  void parse_lists() {
    constexpr Index largest_block = 4096;
    selection_.n = parse_sizes("--n", lists_.n, largest_size);
    selection_.k = parse_sizes("--k", lists_.k, largest_size);
    if (is_all()) {
      require(!selection_.small && !selection_.is_mixed && method_ == Method::automatic &&
                  rules_.trace.empty(),
              "--small, --precision, --method and --trace do not apply to all");
      require(selection_.m == 0 || selection_.n == std::vector{selection_.m},
              "all needs square matrices, so --m must agree with --n");
      if (lists_.types.empty()) lists_.types = "all";
      if (lists_.interfaces.empty()) lists_.interfaces = "all";
      if (lists_.peer_blocks.empty()) lists_.peer_blocks = "32,64,128,256";
      if (rules_.rounds == 0) rules_.rounds = 2;
      rules_.pace = sparse_.pace = Pace::brisk;
    }
    if (!lists_.types.empty()) selection_.types = parse_types(lists_.types);
    if (!lists_.interfaces.empty()) selection_.interfaces = parse_interfaces(lists_.interfaces);
    require(rules_.trace.empty() || selection_.interfaces == std::vector{Interface::api},
            "--trace applies only to the interface api");
    sparse_.interfaces = selection_.interfaces;
    sparse_.types = selection_.types;
    rules_.interfaces = selection_.interfaces;
    rules_.peer_blocks = parse_sizes("--peer-nb", lists_.peer_blocks, largest_block);
  }

  /// Gives the sparse operations and their flags to `sparse_`. Returns whether any other is left.
  bool divide_selection() {
    std::vector<std::string>& dense = selection_.ops;
    for (const std::string& op : split_list(lists_.ops)) {
      require(op != "all" || is_all(), "all cannot be listed with other operations");
      const bool sparse = std::count(sparse_ops.begin(), sparse_ops.end(), op) != 0;
      (sparse ? sparse_.ops : dense).push_back(op);
    }
    if (is_all()) sparse_.ops = sparse_ops;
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

    require(has("krylov") || selection_.interfaces == std::vector{Interface::api},
            "--interface applies only to dense operations and krylov");
    require(has_dense || (!selection_.small && !selection_.is_mixed),
            "--small and --precision apply only to dense operations");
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

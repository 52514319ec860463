#include "apps/bench/bench.hpp"

#include <cstdlib>

#include "apps/bench/report.hpp"
#include "apps/cli/modelled.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

class BenchCommand final : public cli::Command {
 public:
  std::string name() const override { return "bench"; }
  std::string summary() const override {
    return "Time meshla beside ScaLAPACK at its best, or cuSOLVER";
  }

  void declare(cli::Flags& flags) override {
    flags.text("OP", selection_.ops,
               "lu, cholesky, qr, solve, gemm, panel or all; or several, with commas",
               cli::Presence::required);
    flags.number("--m", selection_.m, 1, largest_size, "Rows (default: as many as columns)");
    flags.text("--n", selection_.n, "Columns, or several with commas (default: a sweep)");
    flags.number("--k", selection_.k, 1, largest_size,
                 "Inner dimension of gemm (default: n), or right-hand sides of solve (default: 1)");
    flags.scalar_type(selection_.type);
    flags.choice("--uplo", selection_.uplo, {{"lower", Uplo::lower}, {"upper", Uplo::upper}},
                 "Triangle of cholesky (default: lower)");
    flags.choice("--method", selection_.panel_methods,
                 {{"lu", {Routine::lu}}, {"cholesky", {Routine::cholesky}}, {"qr", {Routine::qr}}},
                 "Factorization of panel (default: lu, and several in a sweep)");
    flags.number("--rounds", rounds_, 1, 1000, "Turns for each side (default: 2 to 5, by size)");
    flags.text("--trace", trace_, cli::trace_help);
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
    selection_.emulated = context.make_grid(1, 1).take_modelled().has_value();
    const std::vector<Problem> problems = list_problems(selection_);
    require(trace_.empty() || (selection_.emulated && problems.size() == 1),
            "--trace needs the sunway backend, one operation and one size");
    constexpr Index largest_block = 4096;
    std::vector<Index> peer_blocks = parse_sizes("--peer-nb", peer_blocks_, largest_block);
    Race race(context, prepare_peers(context, {{}, std::move(peer_blocks), rounds_, trace_}));

    std::vector<Result> results;
    bool passed = true;
    for (const Problem& problem : problems) {
      results.push_back(race.run(problem));
      print_result(context, results.back());
      passed &= results.back().passed();
    }
    print_summaries(context, results);
    return passed ? cli::ExitCode::ok : cli::ExitCode::numerical;
  }

 private:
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
      // Some systems set these to values that halve the speed of OpenBLAS.
      unsetenv("OPENBLAS_CORETYPE");
      unsetenv("OPENBLAS_L2_SIZE");
      if (!peer_kernel_.empty()) setenv("OPENBLAS_CORETYPE", peer_kernel_.c_str(), /*overwrite=*/1);
      libraries = reference::load_libraries(grid, split_list(libraries_));
      require(!libraries.empty(), "--scalapack names no library");
    }
    print_heading(context, grid, rules.cusolver ? std::vector{*rules.cusolver} : libraries);
    return rules;
  }

  Selection selection_;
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

#include "apps/bench/sparse_bench.hpp"

#include "apps/bench/ratios.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

/// Matrices whose results are summed up together.
struct Sweep {
  std::string name;
  std::vector<std::string> sources;
};

std::vector<Sweep> sweeps_of(const std::string& op, bool emulated) {
  if (op == "spmv") {
    const Sweep small{
        "spmv in the cache",
        {"stencil7:32", "stencil27:20", "powerlaw:40000", "shortrows:80000", "blocks4:8000"}};
    const Sweep large{"spmv beyond the cache",
                      {"stencil7:160", "stencil27:100", "powerlaw:2000000", "shortrows:8000000",
                       "blocks4:1000000"}};
    return emulated ? std::vector<Sweep>{{op, small.sources}} : std::vector{small, large};
  }
  if (emulated) return {{op, {op == "krylov" ? "poisson3d:24" : "poisson3d:10"}}};
  if (op == "krylov") return {{op, {"poisson3d:16", "poisson3d:48", "poisson3d:128"}}};
  return {{op, {"poisson3d:16", "poisson3d:64"}}};
}

/// The smallest cube with that many points.
std::string cube_for(const std::string& op, Index order) {
  auto side = static_cast<Index>(std::cbrt(order));
  while (side * side * side < order) ++side;
  return fmt::format("{}:{}", op == "spmv" ? "stencil7" : "poisson3d", side);
}

class SparseBench {
 public:
  SparseBench(cli::Context& context, const SparseSelection& selection)
      : context_(context),
        selection_(selection),
        race_(context, selection.rounds,
              selection.ops == std::vector<std::string>{"ensemble"} ? std::vector<std::string>{}
                                                                    : selection.peers),
        how_(selection.solver) {
    how_.preconditioner = Preconditioner::jacobi;
    how_.tolerance = how_.tolerance.value_or(1e-10);
    const Grid& grid = race_.grid();
    context.print(fmt::format("meshla: backend {}, ranks {}, threads per rank {}",
                              grid.backend().name(), grid.size(), grid.threads()));
  }

  bool run(const std::string& op) {
    const bool swept = selection_.source.empty() && selection_.orders.empty();
    if (!swept) {
      Ratios ratios;
      if (!selection_.source.empty()) run(op, selection_.source, 0, false, ratios);
      for (const Index order : selection_.orders)
        run(op, cube_for(op, order), order, false, ratios);
      ratios.print(context_, op);
      return ratios.passed();
    }
    bool passed = true;
    for (const Sweep& sweep : sweeps_of(op, race_.emulated())) {
      Ratios ratios;
      for (const std::string& source : sweep.sources) run(op, source, 0, true, ratios);
      ratios.print(context_, sweep.name);
      passed &= ratios.passed();
    }
    return passed;
  }

 private:
  void run(const std::string& op, const std::string& source, Index order, bool swept,
           Ratios& ratios) {
    context_.show_progress(fmt::format("{} {}", op, source));
    const SparseInput input(race_.grid(), source, order);
    require(op == "spmv" || input.rows == input.cols, "{} needs a square matrix, not {} x {}", op,
            input.rows, input.cols);
    const auto enter = [&](SparseOutcome outcome) {
      ratios.add(input.name, outcome.ratio, outcome.passed);
    };
    if (op == "spmv") return enter(bench_spmv(race_, input));
    if (op == "krylov") return enter(bench_krylov(race_, input, how_));
    std::vector<Index> widths{selection_.samples != 0 ? selection_.samples : 8};
    if (swept && selection_.samples == 0) widths = {4, 8, 16, 32};
    for (const Index samples : widths) {
      enter(bench_ensemble(race_, input, how_, samples,
                           selection_.columns != 0 ? selection_.columns : 16));
    }
  }

  cli::Context& context_;
  const SparseSelection& selection_;
  SparseRace race_;
  SolverOptions how_;
};

}  // namespace

bool run_sparse(cli::Context& context, const SparseSelection& selection) {
  SparseBench bench(context, selection);
  bool passed = true;
  for (const std::string& op : selection.ops) passed &= bench.run(op);
  return passed;
}

}  // namespace meshla::bench

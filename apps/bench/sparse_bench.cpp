#include "apps/bench/sparse_bench.hpp"

#include "apps/bench/problem.hpp"
#include "apps/bench/sparse_problems.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

/// Matrices whose results are summed up together.
struct Sweep {
  std::string name;
  std::vector<std::string> sources;
};

std::vector<Sweep> sweeps_of(const std::string& op, bool emulated, Pace pace) {
  if (pace == Pace::brisk && !emulated) {
    if (op == "spmv")
      return {{op, {"stencil7:24", "powerlaw:20000", "stencil27:64", "powerlaw:500000"}}};
    return {{op, {"poisson3d:12", op == "krylov" ? "poisson3d:64" : "poisson3d:32"}}};
  }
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
        race_(context, selection.rounds, selection.pace,
              selection.ops == std::vector<std::string>{"ensemble"} ? std::vector<std::string>{}
                                                                    : selection.peers) {
    const Grid& grid = race_.grid();
    context.print(fmt::format("meshla: backend {}, ranks {}, threads per rank {}",
                              grid.backend().name(), grid.size(), grid.threads()));
  }

  void run(const std::string& op) {
    const bool swept = selection_.source.empty() && selection_.orders.empty();
    if (!swept) {
      Ratios ratios;
      if (!selection_.source.empty()) run(op, selection_.source, 0, false, ratios);
      for (const Index order : selection_.orders)
        run(op, cube_for(op, order), order, false, ratios);
      return ratios.print(context_, op);
    }
    for (const Sweep& sweep : sweeps_of(op, race_.emulated(), selection_.pace)) {
      Ratios ratios;
      for (const std::string& source : sweep.sources) run(op, source, 0, true, ratios);
      ratios.print(context_, sweep.name);
    }
  }

  const std::vector<Standing>& standings() const { return standings_; }

 private:
  void run(const std::string& op, const std::string& source, Index order, bool swept,
           Ratios& ratios) {
    context_.show_progress(fmt::format("{} {}", op, source));
    const SparseInput input(race_.grid(), source, order);
    require(op == "spmv" || input.rows == input.cols, "{} needs a square matrix, not {} x {}", op,
            input.rows, input.cols);
    std::vector<Index> widths{selection_.samples != 0 ? selection_.samples : 8};
    if (swept && selection_.samples == 0 && selection_.pace == Pace::usual) widths = {4, 8, 16, 32};

    for (const cli::ScalarType type : selection_.types) {
      const auto enter = [&](Standing standing, const std::string& more = {}) {
        standing.label = fmt::format("{} {}{}{}", op, input.name, suffix_for(type), more);
        ratios.add(standings_.emplace_back(std::move(standing)));
      };
      SolverOptions how = selection_.solver;
      how.preconditioner = Preconditioner::jacobi;
      how.tolerance = how.tolerance.value_or(type.is_single ? 1e-5 : 1e-10);
      if (op == "spmv") enter(bench_spmv(race_, input, type));
      if (op == "krylov") {
        for (const Standing& standing :
             bench_krylov(race_, input, type, how, selection_.interfaces))
          enter(standing, standing.label);
      }
      if (op != "ensemble") continue;
      for (const Index samples : widths) {
        enter(bench_ensemble(race_, input, type, how, samples,
                             selection_.columns != 0 ? selection_.columns : 16),
              fmt::format(", {} samples", samples));
      }
    }
  }

  cli::Context& context_;
  const SparseSelection& selection_;
  SparseRace race_;
  std::vector<Standing> standings_;
};

}  // namespace

std::vector<Standing> run_sparse(cli::Context& context, const SparseSelection& selection) {
  SparseBench bench(context, selection);
  for (const std::string& op : selection.ops) bench.run(op);
  return bench.standings();
}

}  // namespace meshla::bench

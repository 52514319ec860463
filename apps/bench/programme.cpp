#include "apps/bench/programme.hpp"

#include "apps/bench/report.hpp"
#include "apps/bench/transposition.hpp"

namespace meshla::bench {

Selection fitted_to(cli::Context& context, Selection selection) {
  const Grid grid = context.make_grid(1, 1);
  selection.emulated = grid.take_modelled().has_value();
  selection.origin = {grid.shape(), context.flags().block};
  return selection;
}

Programme make_programme(const Selection& selection, const SparseSelection& sparse) {
  return {list_problems(selection), list_transpositions(selection), sparse};
}

std::vector<Standing> run_programme(cli::Context& context, const Programme& programme,
                                    const Rules& rules) {
  std::vector<Standing> standings;
  if (!programme.dense.empty() || !programme.transpositions.empty()) {
    print_heading(context, context.make_grid(1, 1),
                  rules.cusolver ? std::vector{*rules.cusolver} : rules.libraries);
  }
  if (!programme.dense.empty()) {
    print_columns(context, !rules.libraries.empty() || rules.cusolver);
    Race race(context, rules);
    std::vector<Result> results;
    for (const Problem& problem : programme.dense) {
      for (const Result& result : race.run(problem)) {
        print_result(context, results.emplace_back(result));
        standings.push_back(standing_of(result));
      }
    }
    print_summaries(context, results);
  }
  for (const Problem& problem : programme.transpositions) {
    standings.push_back(race_transposition(context, problem, rules));
  }
  if (programme.sparse.ops.empty()) return standings;
  std::ranges::copy(run_sparse(context, programme.sparse), std::back_inserter(standings));
  return standings;
}

}  // namespace meshla::bench

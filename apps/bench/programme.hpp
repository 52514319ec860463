#pragma once

#include "apps/bench/race.hpp"
#include "apps/bench/selection.hpp"
#include "apps/bench/sparse_bench.hpp"

namespace meshla::bench {

/// All that one `meshla bench` times.
struct Programme {
  std::vector<Problem> dense;
  std::vector<Problem> transpositions;
  SparseSelection sparse;
};

/// With what it needs to know of the backend and the ranks.
Selection fitted_to(cli::Context& context, Selection selection);

/// Throws an input error for a selection that makes no sense.
Programme make_programme(const Selection& selection, const SparseSelection& sparse);

/// Prints a result for each problem, and summaries.
std::vector<Standing> run_programme(cli::Context& context, const Programme& programme,
                                    const Rules& rules);

}  // namespace meshla::bench

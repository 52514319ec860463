#pragma once

#include "apps/bench/programme.hpp"

// `meshla bench all`
namespace meshla::bench {

/// The threads of all the ranks on rank 0's node, or 0 if rank 0 cannot take their place.
int threads_for_one_rank(cli::Context& context, const Grid& grid);

/// Times every operation, small and large unless `selection` has sizes: on the ranks as they are,
/// and then on rank 0 alone with `threads`, unless that is 0. Prints all ratios, worst first, and
/// returns whether every check passed.
bool run_everything(cli::Context& context, const Selection& selection,
                    const SparseSelection& sparse, Rules rules, int threads);

}  // namespace meshla::bench

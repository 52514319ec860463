#pragma once

#include "apps/bench/race.hpp"
#include "apps/bench/selection.hpp"

namespace meshla::bench {

/// Times and checks the transposition of each shape that the selection names, or of a sweep, and
/// prints the results. Returns whether all passed.
bool race_transpositions(cli::Context& context, const Selection& selection, const Rules& rules);

}  // namespace meshla::bench

#pragma once

#include "apps/bench/race.hpp"
#include "apps/bench/ratios.hpp"

namespace meshla::bench {

/// Times and prints each way to transpose the problem's matrix.
Standing race_transposition(cli::Context& context, const Problem& problem, const Rules& rules);

}  // namespace meshla::bench

#pragma once

#include <span>

#include "apps/bench/race.hpp"
#include "apps/bench/ratios.hpp"

namespace meshla::bench {

/// Says what the peers are.
void print_heading(cli::Context& context, const Grid& grid,
                   std::span<const reference::Library> libraries);

Standing standing_of(const Result& result);

void print_columns(cli::Context& context, bool with_peer);
void print_result(cli::Context& context, const Result& result);

/// The geometric mean and the worst of the ratios to the peer: for each operation, for the three
/// factorizations together, and for everything.
void print_summaries(cli::Context& context, std::span<const Result> results);

}  // namespace meshla::bench

#include "node_kernels/common/transposition_plan.hpp"

#include <limits>

#include "src/fail.hpp"

namespace meshla::transposition {
namespace {

constexpr Index alignment = 256;

/// Costs are in passes over the matrix.
struct Option {
  Division division{};
  double cost = std::numeric_limits<double>::infinity();
};

/// One direction of the matrix. Its lines lie `stride` apart if it is the contiguous direction.
struct Direction {
  Index size;
  Index stride;
  Index across;
};

/// By rising tile size.
std::vector<Option> options(Direction d, Index entry_bytes, const Limits& limits) {
  const Index most_peeled =
      std::max(d.size / 200, limits.fast_tile_bytes / 4 / entry_bytes / d.across);
  const auto priced = [&](Index core, Index tile) -> Option {
    const Index run_bytes = tile * entry_bytes;
    const Index overhead =
        limits.run_overhead_bytes + (run_bytes % limits.line_bytes != 0 ? limits.line_bytes : 0);
    // A side that is a single tile needs no stage of runs.
    double cost = tile == core ? 0 : 1 + static_cast<double>(overhead) / run_bytes;
    if (core != d.stride && d.across > 1) cost += 1;
    // Peeled lines are copied twice, in narrow strips.
    cost += 4.0 * static_cast<double>(std::abs(d.size - core)) / static_cast<double>(d.size);
    return {{core, tile}, cost};
  };
  std::vector<Option> all;
  const Index longest = std::min({d.size - 1, longest_run, limits.tile_bytes / entry_bytes});
  for (Index tile = ceil_div(d.stride * d.across, most_places - 1); tile <= longest; ++tile) {
    const Index rest = d.size % tile;
    if (rest <= most_peeled) all.push_back(priced(d.size - rest, tile));
    if (d.stride != d.size && d.stride % tile == 0) all.push_back(priced(d.stride, tile));
  }
  all.push_back(priced(d.size, d.size));
  if (d.stride != d.size) all.push_back(priced(d.stride, d.stride));
  return all;
}

struct Choice {
  Division rows{};
  Division cols{};
  double cost = std::numeric_limits<double>::infinity();
};

Choice cheapest(const std::vector<Option>& heights, const std::vector<Option>& widths, Index room) {
  Choice best;
  // The lower a tile, the more widths fit.
  Option width;
  auto next = widths.begin();
  for (Index k = std::ssize(heights) - 1; k >= 0; --k) {
    const Option& height = heights[k];
    for (; next != widths.end() && next->division.tile <= room / (height.division.tile | 1);
         ++next) {
      if (next->cost < width.cost) width = *next;
    }
    const double cost = height.cost + width.cost;
    if (cost < best.cost) best = {height.division, width.division, cost};
  }
  return best;
}

Choice choose_tiles(Index rows, Index cols, Index ld, Index entry_bytes, const Limits& limits) {
  // A matrix no larger than a tile is peeled off whole.
  if (rows * cols * entry_bytes <= limits.tile_bytes) return {};
  const std::vector<Option> heights = options({rows, ld, cols}, entry_bytes, limits);
  const std::vector<Option> widths = options({cols, cols, rows}, entry_bytes, limits);
  const Choice fast = cheapest(heights, widths, limits.fast_tile_bytes / entry_bytes);
  const Choice large = cheapest(heights, widths, limits.tile_bytes / entry_bytes);
  if (large.rows.core == 0) {
    fail(Error::Kind::resource, "a local {} x {} matrix is too large to transpose in place", rows,
         cols);
  }
  constexpr double cost_of_a_large_tile = 0.3;
  return large.cost + cost_of_a_large_tile < fast.cost ? large : fast;
}

}  // namespace

Plan make_plan(Index rows, Index cols, Index ld, Index entry_bytes, const Limits& limits) {
  const Choice choice = choose_tiles(rows, cols, cols > 1 ? ld : rows, entry_bytes, limits);
  const Division down = choice.rows;
  const Division across = choice.cols;
  const auto bytes = [&](Index entries) { return round_up(entries * entry_bytes, alignment); };
  const Index entries = down.core * across.core;
  const auto saved = [&](Division side) {
    return side.tiles() > 1 ? std::min(entries / shortest_piece, 2 * limits.strands * side.tile)
                            : 0;
  };
  const Index kept_rows = std::min(down.core, rows);
  Plan plan{limits, down, across};
  plan.peeled_cols_at = bytes((rows - kept_rows) * cols);
  plan.room_at = plan.peeled_cols_at + bytes(kept_rows * (cols - across.core));
  plan.workspace_bytes = plan.room_at;
  if (entries > 0) {
    plan.workspace_bytes += limits.room_bytes + bytes(std::max(saved(down), saved(across)));
  }
  return plan;
}

}  // namespace meshla::transposition

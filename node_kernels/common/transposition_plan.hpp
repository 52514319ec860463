#pragma once

#include "meshla/view.hpp"
#include "node_kernels/common/cycles.hpp"

namespace meshla::transposition {

/// What a backend is good at.
struct Limits {
  /// Of the fast memory for one tile, whose rows are counted up to an odd number.
  Index tile_bytes;
  /// A larger tile is slower, and worth it only if it saves a stage.
  Index fast_tile_bytes;
  /// Finding a run costs as much as moving this many bytes, and a line more if it ends inside one.
  Index run_overhead_bytes;
  Index line_bytes;
  /// How many strands keep all processors busy.
  Index strands;
  /// Slabs take their last two stages in groups of this size, while a cache holds them.
  Index cache_bytes;
  /// What the backend's own steps need of the workspace.
  Index room_bytes;
};

/// No run is longer, in entries.
inline constexpr Index longest_run = 2048;

/// How the tiles divide the rows or the columns.
struct Division {
  /// What lies past this is peeled off and waits in the workspace. The rows of the core may also
  /// take in the gaps between the columns.
  Index core = 0;
  Index tile = 1;

  Index tiles() const { return core / tile; }
};

struct Plan {
  Limits limits;
  Division rows;
  Division cols;
  /// Offsets into the workspace, which starts with the peeled rows.
  Index peeled_cols_at = 0;
  Index room_at = 0;
  Index workspace_bytes = 0;
};

/// The tiles that cost least, among those that peel off at most 0.5% of each side.
Plan make_plan(Index rows, Index cols, Index ld, Index entry_bytes, const Limits& limits);

/// Each piece of a cycle saves one run, so this bounds the workspace.
inline constexpr Index shortest_piece = 128;

/// The length of the strands when `places` are moved at once.
inline Index strand_length(Index places, const Limits& limits) {
  return std::max(shortest_piece, places / limits.strands);
}

}  // namespace meshla::transposition

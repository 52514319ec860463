#pragma once

#include <cmath>

#include "dist/grid_state.hpp"

namespace meshla {

/// Small enough for the messages of two tiles to stay in cache.
inline Index square_tile_size(const GridState& grid) { return ceil_div(grid.piece_size(), 2); }

/// As for_each_tile, but with tiles near square, since a transposition reads along one side of a
/// tile and writes along the other.
template <class Visit>
void for_each_square_tile(const GridState& grid, const Axis& a_rows, const Axis& a_cols,
                          const Axis& b_rows, const Axis& b_cols, Visit visit) {
  if (a_rows.size() == 0 || a_cols.size() == 0) return;
  const Index piece = square_tile_size(grid);
  const Index height = std::max(a_rows.largest_local_size(), b_rows.largest_local_size());
  const Index width = std::max(a_cols.largest_local_size(), b_cols.largest_local_size());
  const Index side = std::min(width, static_cast<Index>(std::sqrt(piece)));
  const Index row_limit = std::min(height, piece / side);
  const auto window = [](const Axis& a, const Axis& b, Index largest, Index limit) {
    return largest <= limit ? a.size() : std::min(a.window(limit), b.window(limit));
  };
  for_each_piece({0, a_rows.size()}, window(a_rows, b_rows, height, row_limit), [&](Range rows) {
    for_each_piece({0, a_cols.size()}, window(a_cols, b_cols, width, piece / row_limit),
                   [&](Range cols) { visit(rows, cols); });
  });
}

}  // namespace meshla

#pragma once

#include <algorithm>

#include "dist/grid_state.hpp"

namespace meshla {

/// The elements in a tile that several kernels visit in turn, few enough to stay in cache.
inline Index tile_size(const GridState& state) {
  return std::min(state.piece_size(), state.tuning().cached_tile * state.threads());
}

/// Calls `visit(rows, cols)` for tiles of at most `size` elements and `height` rows.
template <class T, class Visit>
void for_each_local_tile(View<T> a, Index size, Index height, Visit visit) {
  for_each_piece({0, a.rows()}, std::min(size, height), [&](Range rows) {
    for_each_piece({0, a.cols()}, std::min(size / rows.size(), a.cols()),
                   [&](Range cols) { visit(rows, cols); });
  });
}

}  // namespace meshla

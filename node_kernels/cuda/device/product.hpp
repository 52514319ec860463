#pragma once

#include "meshla/mask.hpp"
#include "node_kernels/cuda/device/entrywise.hpp"
#include "node_kernels/cuda/device/tile.hpp"

namespace meshla::cuda {

/// c = alpha a b^T + beta c inside the mask, for what is too small or too ragged for cuBLAS.
///
/// The terms may be cut into slices, each summed by blocks of its own. The results then follow each
/// other in memory, from `c` on.
template <class V>
struct Multiply {
  static constexpr int threads = Tile<V>::threads;
  static constexpr int resident_blocks = 2;
  static constexpr int side = Tile<V>::side;
  using Shared = typename Tile<V>::Operands;

  V alpha;
  Strided<V> a;
  Strided<V> b;
  V beta;
  View<V> c;
  Mask mask;
  Index slice = a.cols;
  int tiles_down = static_cast<int>(ceil_div(c.rows(), side));
  int tiles = tiles_down * static_cast<int>(ceil_div(c.cols(), side));
  /// The order of the blocks on the diagonal, if all else is left out.
  int diagonal_block = 0;

  Multiply only_diagonal_blocks(Index order) const {
    Multiply part = *this;
    part.diagonal_block = static_cast<int>(order);
    part.tiles_down = part.diagonal_block / side;
    part.tiles = tiles / tiles_down * part.tiles_down;
    return part;
  }

  Index blocks() const { return tiles * ceil_div(a.cols, slice); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int which = block_index() / tiles;
    const Index left = Index{block_index() % tiles / tiles_down} * side;
    Index top = Index{block_index() % tiles % tiles_down} * side;
    if (diagonal_block > 0) top += static_cast<int>(left) / diagonal_block * diagonal_block;
    const int height = static_cast<int>(std::min(c.rows() - top, Index{side}));
    const int width = static_cast<int>(std::min(c.cols() - left, Index{side}));
    const Range first = mask.rows_in_column(left, c.rows());
    const Range last = mask.rows_in_column(left + width - 1, c.rows());
    if (last.end <= top || first.begin >= top + height) return;

    Tile<V> tile;
    tile.add_products(shared, a, top, b, left,
                      {which * slice, std::min(a.cols, (which + 1) * slice)});

    // The mask's divisions are done once for each column.
    Range* const inside = reinterpret_cast<Range*>(&shared);
    if (const int j = thread_index(); j < side) {
      inside[j] = j < width ? mask.rows_in_column(left + j, c.rows()) : Range{};
    }
    sync_block();
    const auto is_inside = [&](int i, int j) {
      return inside[j].begin <= top + i && top + i < inside[j].end;
    };
    const View<V> out(&c(top, left + which * c.cols()), height, width, c.ld());
    // All loads come before the first store, so that they overlap.
    tile.for_each([&](int i, int j, V& sum) {
      const V old = beta != V{} && is_inside(i, j) ? out(i, j) : V{};
      sum = multiply_add(beta, old, alpha * sum);
    });
    tile.for_each([&](int i, int j, V& sum) {
      if (is_inside(i, j)) out(i, j) = sum;
    });
  }
};

}  // namespace meshla::cuda

#pragma once

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

namespace meshla {

/// The stretches of the diagonal of `a` that lie on one rank each, in order.
template <Scalar T>
std::vector<Range> diagonal_blocks(const ConstMatrixRef<T>& a) {
  std::vector<Range> blocks;
  for (Index begin = 0; begin < std::min(a.rows(), a.cols()); begin = blocks.back().end) {
    blocks.push_back(
        {begin, std::min(a.row_axis().block_end(begin), a.col_axis().block_end(begin))});
  }
  return blocks;
}

/// Calls visit(index, entry) for each of this rank's entries on the diagonal, in order.
template <Scalar T, class Visit>
void for_each_own_diagonal_entry(const ConstMatrixRef<T>& a, Visit visit) {
  for (const Range range : diagonal_blocks(a)) {
    const View<const T> block =
        a.local().block(a.row_axis().local_range(range), a.col_axis().local_range(range));
    if (block.empty()) continue;
    Index index = range.begin;
    for (const T entry :
         a.grid().state().lane().download(View(block.data(), 1, block.cols(), block.ld() + 1))) {
      visit(index++, entry);
    }
  }
}

}  // namespace meshla

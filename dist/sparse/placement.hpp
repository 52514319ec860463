#pragma once

#include <optional>

#include "dist/make_axis.hpp"
#include "meshla/vector.hpp"

namespace meshla {

/// Which rank has each entry of a sparse matrix, and of x and y in its product.
class Placement {
 public:
  Placement(const Grid& grid, const Partition& rows, Index cols,
            const std::optional<Layout>& block_cyclic)
      : grid_(grid),
        rows_(rows),
        cols_(cols == rows.size() ? rows : Partition::even(cols, grid.size())) {
    if (!block_cyclic) return;
    axes_.emplace(
        make_axis(grid, Over::grid_rows, rows.size(), block_cyclic->row_block,
                  block_cyclic->source_row),
        make_axis(grid, Over::grid_cols, cols, block_cyclic->col_block, block_cyclic->source_col));
  }

  const Grid& grid() const { return grid_; }
  const Partition& rows() const { return rows_; }
  const Partition& cols() const { return cols_; }
  /// This rank's share of y, and of x.
  Range own_rows() const { return rows_.rows_of(grid_.rank()); }
  Range own_cols() const { return cols_.rows_of(grid_.rank()); }

  /// Whether each entry is on the rank that has its row of y.
  bool by_rows() const { return !axes_; }

  int holder(Index row, Index col) const {
    if (!axes_) return rows_.owner(row);
    return axes_->first.owner(row) * axes_->second.processes() + axes_->second.owner(col);
  }

  /// The rows in which this rank may hold entries.
  IndexMap held_rows() const { return axes_ ? axes_->first.map() : IndexMap{own_rows().begin}; }
  Index held_row_count() const { return axes_ ? axes_->first.local_size() : own_rows().size(); }

 private:
  Grid grid_;
  Partition rows_;
  Partition cols_;
  std::optional<std::pair<Axis, Axis>> axes_;
};

}  // namespace meshla

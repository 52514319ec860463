#pragma once

#include "meshla/view.hpp"

namespace meshla::io {

struct Tile {
  Range rows;
  Range cols;

  Index size() const { return rows.size() * cols.size(); }
};

/// Cuts an array into tiles of at most `limit` entries that follow each other in column-major
/// order: groups of whole columns, or parts of one column that is too tall.
class Tiling {
 public:
  Tiling(Index rows, Index cols, Index limit)
      : rows_(rows),
        cols_(cols),
        height_(std::clamp<Index>(rows, 1, limit)),
        width_(std::clamp<Index>(cols, 1, limit / height_)),
        per_column_(ceil_div(rows, height_)) {}

  Index count() const { return per_column_ * ceil_div(cols_, width_); }
  Index largest_size() const { return height_ * width_; }

  Tile operator[](Index k) const {
    const Index row = k % per_column_ * height_;
    const Index col = k / per_column_ * width_;
    return {{row, std::min(rows_, row + height_)}, {col, std::min(cols_, col + width_)}};
  }

  /// The number of the tile that holds an entry.
  Index holding(Index row, Index col) const {
    return per_column_ == 1 ? col / width_ : col * per_column_ + row / height_;
  }

 private:
  Index rows_;
  Index cols_;
  Index height_;
  Index width_;
  Index per_column_;
};

}  // namespace meshla::io

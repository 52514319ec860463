#pragma once

#include <vector>

#include "dist/io/coordinates.hpp"
#include "dist/io/tiling.hpp"
#include "meshla/matrix.hpp"
#include "src/magnitude.hpp"

namespace meshla::io {

/// Sums entries into this rank's share of a matrix, in the order in which they are added. They wait
/// by tile until there are enough to pay for the tile's trip from backend memory and back.
template <Scalar T>
class Assembler {
 public:
  Assembler(const MatrixRef<T>& a, formats::Symmetry symmetry)
      : a_(a),
        tiling_(a.local().rows(), a.local().cols(), piece_entries(a.grid().state())),
        batch_(static_cast<std::size_t>(ceil_div(tiling_.largest_size(), 64))) {
    a.grid().all_or_none([&] {
      waiting_.resize(static_cast<std::size_t>(tiling_.count()));
      host_.resize(static_cast<std::size_t>(tiling_.largest_size()));
      if (symmetry != formats::Symmetry::general) {
        stored_.resize(static_cast<std::size_t>(a.local().size()));
      }
    });
  }

  /// Collective, as is `finish`.
  void add(std::span<const LocalEntry<T>> entries) {
    collisions_.agree(a_.grid().state(), [&] {
      std::vector<Index> full;
      for (const LocalEntry<T>& entry : entries) {
        if (!stored_.empty()) check_one_triangle(entry);
        const Index tile = tiling_.holding(entry.row, entry.col);
        auto& queue = waiting_[static_cast<std::size_t>(tile)];
        queue.push_back(entry);
        if (queue.size() == batch_) full.push_back(tile);
      }
      for (const Index tile : full) flush(tile);
    });
  }

  void finish() {
    collisions_.agree(a_.grid().state(), [&] {
      for (Index tile = 0; tile < tiling_.count(); ++tile) flush(tile);
    });
  }

 private:
  Index row_of(const formats::Entry<T>& entry) const {
    return a_.row_axis().global_index(entry.row);
  }
  Index col_of(const formats::Entry<T>& entry) const {
    return a_.col_axis().global_index(entry.col);
  }

  void check_one_triangle(const LocalEntry<T>& entry) {
    const auto place = static_cast<std::size_t>(entry.row + entry.col * a_.local().rows());
    if (!entry.is_mirror_image) {
      stored_[place] = true;
    } else if (stored_[place]) {
      collisions_.both_triangles(entry.line, row_of(entry), col_of(entry));
    }
  }

  /// Far smaller than their tile if the file is sorted, by rows or by columns.
  static Tile bounding_box(const std::vector<formats::Entry<T>>& entries) {
    const auto extend = [](Range range, Index index) {
      return Range{std::min(range.begin, index), std::max(range.end, index + 1)};
    };
    Tile box{{entries.front().row, 0}, {entries.front().col, 0}};
    for (const formats::Entry<T>& entry : entries) {
      box = {extend(box.rows, entry.row), extend(box.cols, entry.col)};
    }
    return box;
  }

  void flush(Index number) {
    auto& entries = waiting_[static_cast<std::size_t>(number)];
    if (entries.empty()) return;
    const Tile tile = bounding_box(entries);
    const View<T> resident = a_.local().block(tile.rows, tile.cols);
    const View<T> copy(host_.data(), resident.rows(), resident.cols());
    Queue& queue = a_.grid().state().lane().queue;
    queue.download(resident, copy);
    for (const formats::Entry<T>& entry : entries) {
      T& sum = copy(entry.row - tile.rows.begin, entry.col - tile.cols.begin);
      sum += entry.value;
      if (!is_finite(sum)) collisions_.overflow(entry.line, row_of(entry), col_of(entry));
    }
    queue.upload(copy, resident);
    entries.clear();
    // The usual room is kept, which spares page faults; that of a burst would add up.
    if (entries.capacity() > 2 * batch_) entries.shrink_to_fit();
  }

  MatrixRef<T> a_;
  Tiling tiling_;
  std::size_t batch_;
  std::vector<std::vector<formats::Entry<T>>> waiting_;
  std::vector<T> host_;
  /// Under a symmetry, the positions that the file has named so far.
  std::vector<bool> stored_;
  Collisions collisions_;
};

}  // namespace meshla::io

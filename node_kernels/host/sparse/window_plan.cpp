#include "node_kernels/host/sparse/window_plan.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "node_kernels/common/row_classes.hpp"

namespace meshla::host {
namespace {

using Columns = std::span<const LocalIndex>;

/// The most columns, up to a block's, that the row can be cut into runs of.
int run_width(Columns columns) {
  for (int width = block_side; width > 1; --width) {
    bool runs = std::ssize(columns) % width == 0;
    for (Index k = 0; runs && k < std::ssize(columns); k += width) {
      runs = columns[k + width - 1] - columns[k] == width - 1;
    }
    if (runs) return width;
  }
  return 1;
}

bool on_diagonals(Columns offsets, Index row, Columns columns) {
  if (columns.size() == offsets.size()) {
    LocalIndex differences = 0;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      differences |= (columns[k] - static_cast<LocalIndex>(row)) ^ offsets[k];
    }
    return differences == 0;
  }
  auto offset = offsets.begin();
  for (const LocalIndex column : columns) {
    while (offset != offsets.end() && *offset < column - row) ++offset;
    if (offset == offsets.end() || *offset != column - row) return false;
  }
  return true;
}

class Planner {
 public:
  Planner(const Pattern& pattern, Range rows, NarrowIndex* listed)
      : pattern_(pattern), rows_(rows), listed_(listed), heights_(rows.size(), 1) {}

  /// Takes the rows that need less than an index for each entry.
  void find_structure() {
    Index next_try = rows_.begin;
    for (Index row = rows_.begin; row < rows_.end;) {
      const int height = block_height(row);
      if (height == 1 && row >= next_try) {
        if (take_diagonals(row)) {
          std::fill_n(&height_at(row), diagonals_height, 0);
          row += diagonals_height;
          continue;
        }
        next_try = round_up(row + 1, diagonals_height);
      }
      std::fill_n(&height_at(row), height, 0);
      height_at(row) = static_cast<std::uint8_t>(height);
      row += height;
    }
  }

  /// Rows of one length end up side by side, so slices need no padding and branches are foreseen.
  void sort_the_rest(bool sliced) {
    if (std::all_of(heights_.begin(), heights_.end(), [](int h) { return h == 0; })) return;
    const RowClasses classes(pattern_, rows_);
    std::array<std::vector<LocalIndex>, block_side + 1> by_height;
    by_height[1].reserve(heights_.size());
    for (const LocalIndex row : classes.with_lengths(0, RowClasses::shortest_long)) {
      if (height_at(row) > 0) by_height[height_at(row)].push_back(row);
    }
    for (int height = block_side; height > 1; --height) {
      for (const LocalIndex row : by_height[height]) {
        add_groups(Form::blocks, height, run_width(columns(row)), length(row), 1);
        for (int i = 0; i < height; ++i) list(row + i);
      }
    }
    add_gathering(by_height[1], sliced);
  }

  WindowPlan take() { return std::move(plan_); }

 private:
  Index length(Index row) const { return pattern_.row(row).size(); }
  Columns columns(Index row) const {
    return pattern_.columns.subspan(pattern_.starts[row], length(row));
  }
  std::uint8_t& height_at(Index row) { return heights_[row - rows_.begin]; }
  void list(Index row) { listed_[listed_count_++] = static_cast<NarrowIndex>(row - rows_.begin); }

  /// How many rows from this one on make a block; 1 if they make none.
  int block_height(Index row) const {
    const Columns first = columns(row);
    if (std::ssize(first) < block_side) return 1;
    const auto matches = [&](Columns other) {
      return other.size() == first.size() && other[0] == first[0] &&
             std::equal(first.begin(), first.end(), other.begin());
    };
    int same = 1;
    while (same < block_side + 3 && row + same < rows_.end && matches(columns(row + same))) ++same;
    // Five rows go as 3 + 2, and six as 3 + 3.
    return same == block_side + 3 ? block_side : same > block_side ? 3 : same;
  }

  bool take_diagonals(Index top) {
    const Range rows{top, top + diagonals_height};
    if (rows.end > rows_.end) return false;
    const Index entries = pattern_.starts[rows.end] - pattern_.starts[top];
    // Even the padding reads x.
    const auto within_x = [&] {
      return !offsets_.empty() && top + offsets_.front() >= 0 &&
             rows.end + offsets_.back() <= pattern_.cols;
    };
    if (top == diagonals_end_ && fit_offsets(rows, entries) && within_x()) {
      ++plan_.batches.back().groups;
    } else if (collect_offsets(rows, entries) && within_x()) {
      plan_.batches.push_back({Form::diagonals, diagonals_height, 1,
                               static_cast<NarrowIndex>(top - rows_.begin), 1,
                               static_cast<LocalIndex>(offsets_.size())});
      plan_.offsets.insert(plan_.offsets.end(), offsets_.begin(), offsets_.end());
    } else {
      return false;
    }
    diagonals_end_ = rows.end;
    return true;
  }

  /// Whether the last batch's diagonals hold these rows too, with at most an eighth of padding.
  bool fit_offsets(Range rows, Index entries) const {
    bool fit = 8 * entries >= 7 * rows.size() * std::ssize(offsets_);
    for (Index i = rows.begin; fit && i < rows.end; ++i)
      fit = on_diagonals(offsets_, i, columns(i));
    return fit;
  }

  /// Fails beyond a third of padding, which takes as many bytes as indices would.
  bool collect_offsets(Range rows, Index entries) {
    const Index most = 3 * entries / (2 * rows.size());
    offsets_.clear();
    for (Index i = rows.begin; i < rows.end; ++i) {
      if (length(i) > most) return false;
    }
    for (Index i = rows.begin; i < rows.end; ++i) {
      if (on_diagonals(offsets_, i, columns(i))) continue;
      merged_.clear();
      auto known = offsets_.begin();
      for (const LocalIndex column : columns(i)) {
        const auto offset = static_cast<LocalIndex>(column - i);
        for (; known != offsets_.end() && *known <= offset; ++known) {
          if (*known < offset) merged_.push_back(*known);
        }
        merged_.push_back(offset);
      }
      merged_.insert(merged_.end(), known, offsets_.end());
      offsets_.swap(merged_);
      if (std::ssize(offsets_) > most) return false;
    }
    return true;
  }

  /// Their rows are the next to be listed.
  void add_groups(Form form, int height, int width, Index length, Index groups) {
    if (groups == 0) return;
    const Batch batch{form,
                      static_cast<std::uint8_t>(height),
                      static_cast<std::uint8_t>(width),
                      static_cast<NarrowIndex>(listed_count_),
                      static_cast<NarrowIndex>(groups),
                      static_cast<LocalIndex>(length)};
    const auto shape = [](const Batch& b) {
      return std::tuple(b.form, b.height, b.width, b.length);
    };
    if (!plan_.batches.empty() && shape(plan_.batches.back()) == shape(batch)) {
      plan_.batches.back().groups += batch.groups;
    } else {
      plan_.batches.push_back(batch);
    }
  }

  /// Whole slices of each length, and then the rows that are long or left over.
  void add_gathering(Columns rows, bool sliced) {
    Range span{pattern_.cols, 0};
    std::vector<LocalIndex> single;
    for (auto first = rows.begin(); first != rows.end();) {
      const Index entries = length(*first);
      auto end = first;
      for (; end != rows.end() && length(*end) == entries; ++end) {
        if (entries == 0) continue;
        span = {std::min<Index>(span.begin, columns(*end).front()),
                std::max<Index>(span.end, columns(*end).back() + 1)};
      }
      if (sliced && entries < RowClasses::shortest_long) {
        const Index slices = (end - first) / slice_height;
        add_groups(Form::slices, slice_height, 1, entries, slices);
        for (Index k = 0; k < slices * slice_height; ++k) list(*first++);
      }
      single.insert(single.end(), first, end);
      first = end;
    }
    for (const LocalIndex row : single) {
      add_groups(Form::rows, 1, 1, length(row), 1);
      list(row);
    }
    if (!span.empty()) plan_.gathered = span;
  }

  const Pattern& pattern_;
  Range rows_;
  NarrowIndex* listed_;
  Index listed_count_ = 0;
  /// For each row, the height of the group that starts there, or 0 if it is in another row's.
  std::vector<std::uint8_t> heights_;
  std::vector<LocalIndex> offsets_;
  std::vector<LocalIndex> merged_;
  Index diagonals_end_ = -1;
  WindowPlan plan_;
};

}  // namespace

WindowPlan plan_window(const Pattern& pattern, Index samples, Range rows, NarrowIndex* listed) {
  // An ensemble fills vectors with its samples, and its indices are a small part of its bytes.
  const bool across_rows = samples == 1;
  Planner planner(pattern, rows, listed);
  if (across_rows) planner.find_structure();
  planner.sort_the_rest(across_rows);
  return planner.take();
}

}  // namespace meshla::host

#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "meshla/view.hpp"
#include "src/array.hpp"

namespace meshla {

/// Sorts entries by their `row` and `col`; equal ones keep their order. They wait in buckets of
/// rows, so that sorting stays in the cache and frees memory as fast as the result takes it.
template <class Entry>
class RowSorter {
 public:
  /// `expected` is a guess at the number of entries.
  RowSorter(Index rows, Index expected) : rows_(rows) {
    const Index most_buckets = std::clamp<Index>(expected >> 15, 1, 1024);
    while (ceil_div(rows, Index{1} << shift_) > most_buckets) ++shift_;
    buckets_.resize(ceil_div(rows, Index{1} << shift_));
    first_room_ = expected / std::max<Index>(std::ssize(buckets_), 1) * 3 / 2;
  }

  void add(const Entry& entry) {
    Array<Entry>& bucket = buckets_[entry.row >> shift_];
    if (bucket.empty()) bucket.reserve(first_room_);
    bucket.push_back(entry);
  }

  Index size() const {
    Index count = 0;
    for (const auto& bucket : buckets_) count += std::ssize(bucket);
    return count;
  }

  /// Calls `visit` with a span of the entries of each row in turn, and is then empty.
  template <class Visit>
  void drain(Visit visit) {
    Array<Entry> sorted;
    std::vector<Index> ends;
    for_each_piece({0, rows_}, Index{1} << shift_, [&](Range rows) {
      const Array<Entry> bucket = std::move(buckets_[rows.begin >> shift_]);
      ends.assign(rows.size() + 1, 0);
      for (const Entry& entry : bucket) ++ends[entry.row - rows.begin + 1];
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      sorted.resize(bucket.size());
      for (const Entry& entry : bucket) sorted[ends[entry.row - rows.begin]++] = entry;
      for (Index i = 0, begin = 0; i < rows.size(); begin = ends[i++]) {
        const auto row = std::span(sorted).subspan(begin, ends[i] - begin);
        sort_by_column(row);
        visit(std::span<const Entry>(row));
      }
    });
  }

 private:
  static void sort_by_column(std::span<Entry> row) {
    const auto before = [](const Entry& a, const Entry& b) { return a.col < b.col; };
    if (std::is_sorted(row.begin(), row.end(), before)) return;
    std::stable_sort(row.begin(), row.end(), before);
  }

  Index rows_;
  int shift_ = 0;
  Index first_room_ = 0;
  std::vector<Array<Entry>> buckets_;
};

}  // namespace meshla

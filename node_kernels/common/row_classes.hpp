#pragma once

#include <array>
#include <span>
#include <vector>

#include "meshla/sparse_kernels.hpp"

namespace meshla {

/// Rows of a pattern, grouped by their number of entries, as in Lu and Liu's DASP (SC 2023). Each
/// backend builds its layout from these classes.
///
/// Long rows stay in their order. In the other classes the longest come first, and rows of one
/// length stay in their order.
class RowClasses {
 public:
  static constexpr Index longest_short = 4;
  static constexpr Index shortest_long = 256;

  explicit RowClasses(const Pattern& pattern) : RowClasses(pattern, {0, pattern.rows()}) {}
  /// Of some of the rows only, which keep their numbers.
  RowClasses(const Pattern& pattern, Range rows);

  std::span<const LocalIndex> long_rows() const {
    return with_lengths(shortest_long, shortest_long);
  }
  std::span<const LocalIndex> empty_rows() const { return with_lengths(0, 0); }

  /// Both ends included. A length of `shortest_long` stands for all long rows.
  std::span<const LocalIndex> with_lengths(Index shortest, Index longest) const {
    return {rows_.begin() + at_least_[longest + 1], rows_.begin() + at_least_[shortest]};
  }

 private:
  std::vector<LocalIndex> rows_;
  /// How many rows have at least this length.
  std::array<Index, shortest_long + 2> at_least_{};
};

}  // namespace meshla

#pragma once

#include "dist/sparse/placement.hpp"
#include "meshla/sparse_kernels.hpp"
#include "src/array.hpp"

namespace meshla {

/// Compressed rows with local columns, in host memory.
struct LocalPattern {
  Index cols = 0;
  Array<Index> starts{0};
  Array<LocalIndex> columns{};

  Index rows() const { return std::ssize(starts) - 1; }
  Pattern view(Range range) const {
    return {cols, std::span(starts).subspan(range.begin, range.size() + 1), columns};
  }
  Pattern view() const { return view({0, rows()}); }

  /// About how many entries are in rows that repeat the columns of the row before, as in blocks, or
  /// its diagonals, as in a stencil. A product needs hardly any indices for those.
  Index regular_entries() const;
};

/// The pattern that one rank holds, in two parts. The inner part needs nothing from other ranks: it
/// takes this rank's share of x to its share of y. The border is the rest, with its empty rows and
/// columns left out.
struct HeldPattern {
  /// From the rank's held rows, whose global columns ascend without repeats.
  HeldPattern(const Placement& placement, std::span<const Index> starts,
              std::span<const Index> columns);

  /// A run of the given entries that lies in one part, from `to` on.
  struct Run {
    bool in_border;
    Index to;
    Index length;
  };
  /// Calls visit(run) for all the entries, in the order in which they were given.
  template <class Visit>
  void for_each_run(const Placement& placement, Visit visit) const;

  double bytes() const;

  LocalPattern inner;
  LocalPattern border;
  /// The global indices of the border's.
  Array<Index> border_rows;
  Array<Index> border_cols;
};

template <class Visit>
void HeldPattern::for_each_run(const Placement& placement, Visit visit) const {
  const Range own = placement.own_rows();
  const auto first_right =
      std::lower_bound(border_cols.begin(), border_cols.end(), placement.own_cols().begin) -
      border_cols.begin();
  Index inner_done = 0;
  const auto inner_up_to = [&](Index row) {
    const Index end = inner.starts[std::clamp(row, own.begin, own.end) - own.begin];
    visit(Run{false, inner_done, end - inner_done});
    inner_done = end;
  };
  for (Index i = 0; i < border.rows(); ++i) {
    const Range row = border.view().row(i);
    Index middle = row.begin;
    while (middle < row.end && border.columns[middle] < first_right) ++middle;
    inner_up_to(border_rows[i]);
    visit(Run{true, row.begin, middle - row.begin});
    inner_up_to(border_rows[i] + 1);
    visit(Run{true, middle, row.end - middle});
  }
  inner_up_to(own.end);
}

}  // namespace meshla

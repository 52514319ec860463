#include "dist/sparse/held.hpp"

#include <bit>

#include "dist/sparse/limits.hpp"

namespace meshla {
namespace {

/// Sets `distinct` to the columns that occur, ascending, and `local` to each one's place in that.
void compact(const Array<Index>& columns, Array<Index>& distinct, Array<LocalIndex>& local) {
  local.resize(columns.size());
  if (columns.empty()) return;
  const auto [lowest, highest] = std::minmax_element(columns.begin(), columns.end());
  const Index first = *lowest;
  const Index words = (*highest - first) / 64 + 1;
  if (words > std::ssize(columns)) {
    distinct = columns;
    std::sort(distinct.begin(), distinct.end());
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    require_local_rows(std::ssize(distinct));
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const auto place = std::lower_bound(distinct.begin(), distinct.end(), columns[k]);
      local[k] = static_cast<LocalIndex>(place - distinct.begin());
    }
    return;
  }

  // Where columns lie close together, a bit for each is many times quicker than sorting.
  struct Word {
    std::uint64_t bits = 0;
    Index before = 0;
  };
  std::vector<Word> marks(words);
  const auto bit = [&](Index column) { return std::uint64_t{1} << ((column - first) & 63); };
  for (const Index column : columns) marks[(column - first) >> 6].bits |= bit(column);
  for (Index w = 0; w < words; ++w) {
    marks[w].before = std::ssize(distinct);
    for (std::uint64_t bits = marks[w].bits; bits != 0; bits &= bits - 1) {
      distinct.push_back(first + 64 * w + std::countr_zero(bits));
    }
  }
  require_local_rows(std::ssize(distinct));
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const Word& word = marks[(columns[k] - first) >> 6];
    local[k] =
        static_cast<LocalIndex>(word.before + std::popcount(word.bits & (bit(columns[k]) - 1)));
  }
}

}  // namespace

Index LocalPattern::regular_entries() const {
  // A prime, so that the rows looked at do not keep step with blocks.
  constexpr Index every = 13;
  Index count = 0;
  for (Index i = 1; i < rows(); i += every) {
    const auto before = columns.begin() + starts[i - 1];
    const auto row = columns.begin() + starts[i];
    const auto end = columns.begin() + starts[i + 1];
    const auto next_to = [](LocalIndex left, LocalIndex right) { return left + 1 == right; };
    if (std::equal(before, row, row, end) || std::equal(before, row, row, end, next_to)) {
      count += end - row;
    }
  }
  return count * every;
}

HeldPattern::HeldPattern(const Placement& placement, std::span<const Index> starts,
                         std::span<const Index> columns) {
  const Range own_rows = placement.own_rows();
  const Range own_cols = placement.own_cols();
  const IndexMap held = placement.held_rows();
  // Room that stays untouched costs no memory.
  Array<Index> outer(columns.size());
  inner.columns.resize(columns.size());
  inner.starts.resize(own_rows.size() + 1);
  inner.cols = own_cols.size();

  Index inner_count = 0;
  Index outer_count = 0;
  Index rows_done = 0;
  const auto end_inner_rows = [&](Index count) {
    while (rows_done < count) inner.starts[++rows_done] = inner_count;
  };
  for (Index i = 0; i + 1 < std::ssize(starts); ++i) {
    const Index row = held.global(i);
    const bool is_own = own_rows.begin <= row && row < own_rows.end;
    if (is_own) end_inner_rows(row - own_rows.begin);
    const auto width = static_cast<std::uint64_t>(is_own ? own_cols.size() : 0);
    for (Index k = starts[i]; k < starts[i + 1]; ++k) {
      const Index local = columns[k] - own_cols.begin;
      if (static_cast<std::uint64_t>(local) < width) {
        inner.columns[inner_count++] = static_cast<LocalIndex>(local);
      } else {
        outer[outer_count++] = columns[k];
      }
    }
    if (is_own) end_inner_rows(row - own_rows.begin + 1);
    if (outer_count == border.starts.back()) continue;
    border_rows.push_back(row);
    border.starts.push_back(outer_count);
  }
  end_inner_rows(own_rows.size());
  inner.columns.resize(inner_count);
  outer.resize(outer_count);

  require_local_rows(border.rows());
  compact(outer, border_cols, border.columns);
  border.cols = std::ssize(border_cols);
}

double HeldPattern::bytes() const {
  return bytes_of(inner.starts) + bytes_of(inner.columns) + bytes_of(border.starts) +
         bytes_of(border.columns) + bytes_of(border_rows) + bytes_of(border_cols);
}

}  // namespace meshla

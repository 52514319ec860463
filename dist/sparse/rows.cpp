#include "dist/sparse/rows.hpp"

#include <bit>

#include "dist/all_to_all.hpp"
#include "dist/memory_check.hpp"
#include "dist/sparse/state.hpp"
#include "src/fail.hpp"

namespace meshla {
namespace {

template <Scalar T>
void move_rows(const GridState& grid, Range own, const Partition& to, Index samples,
               Rows<T>& rows) {
  std::vector<Index> first_rows{0};
  std::vector<Index> first_entries{0};
  for (int rank = 0; rank < to.ranks(); ++rank) {
    first_rows.push_back(std::clamp(to.rows_of(rank).end, own.begin, own.end) - own.begin);
    first_entries.push_back(rows.starts[first_rows.back()]);
  }
  std::adjacent_difference(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  const Array<Index> lengths = deal_out(grid, rows.starts.data() + 1, first_rows).items;
  grid.all_or_none([&] { rows.starts.resize(lengths.size() + 1); });
  std::partial_sum(lengths.begin(), lengths.end(), rows.starts.begin() + 1);
  rows.columns = deal_out(grid, rows.columns.data(), first_entries).items;
  rows.values = deal_out(grid, rows.values.data(), first_entries, samples).items;
}

}  // namespace

void require_sparse_memory(const Grid& grid, Index rows, Index cols, double entries,
                           Index value_bytes) {
  // The host keeps compressed rows, and the backend its own layout and a few vectors.
  const auto sides = static_cast<double>(rows + cols);
  const double copy = (entries * static_cast<double>(value_bytes + 6) + 16 * sides) / grid.size();
  if (copy < bytes_worth_a_check) return;
  const std::string purpose =
      fmt::format("a sparse {} x {} matrix of {:.0f} entries", rows, cols, entries);
  require_host_memory(grid, 3 * copy, purpose);
  grid.require_memory(copy, purpose);
}

Partition balanced_partition(const Grid& grid, Index rows, const CountEntries& count_entries) {
  if (grid.size() == 1) return Partition::even(rows, 1);
  // Cuts at multiples of a power of two seldom fall within a dense block.
  const Index bins = std::max<Index>(4096, 128 * Index{grid.size()});
  const auto shift = std::bit_width(static_cast<std::uint64_t>(rows / bins));
  std::vector<Index> work(ceil_div(rows, Index{1} << shift));
  count_entries([&](Index row, Index entries) { work[row >> shift] += entries; });
  grid.state().all().all_reduce(Reduce::sum, std::span(work));
  // A row's entries of x and y cost about as much as two of the matrix.
  for (Index& bin : work) bin += Index{2} << shift;
  std::partial_sum(work.begin(), work.end(), work.begin());

  std::vector<Index> starts{0};
  for (int rank = 1; rank < grid.size(); ++rank) {
    const Index share = work.empty() ? 0 : work.back() / grid.size() * rank;
    const auto bin = std::lower_bound(work.begin(), work.end(), share);
    const bool nearer_its_end =
        bin != work.end() && *bin - share < share - (bin == work.begin() ? 0 : bin[-1]);
    starts.push_back(std::min(rows, (bin - work.begin() + (nearer_its_end ? 1 : 0)) << shift));
  }
  starts.push_back(rows);
  return Partition(std::move(starts));
}

template <Scalar T>
SparseMatrix<T> adopt_rows(const Grid& grid, Index cols, Rows<T> own,
                           const SparseOptions& options) {
  if (options.block_cyclic) {
    return SparseMatrix<T>::from_rows(grid, cols, {own.starts, own.columns, own.values}, options);
  }
  const Partition given = Partition::of_counts(grid, own.rows());
  const Range range = given.rows_of(grid.rank());
  const Partition balanced = balanced_partition(grid, given.size(), [&](const auto& count) {
    for (Index i = 0; i < own.rows(); ++i)
      count(range.begin + i, own.starts[i + 1] - own.starts[i]);
  });
  if (balanced != given) move_rows(grid.state(), range, balanced, options.samples, own);

  auto state = std::make_shared<SparseState<T>>(Placement(grid, balanced, cols, {}), own.starts,
                                                own.columns, options.samples);
  own.columns = Array<Index>();
  state->store(own.values);
  own = Rows<T>();
  state->upload();
  return SparseMatrix<T>(std::move(state));
}

#define MESHLA_INSTANTIATE(T) \
  template SparseMatrix<T> adopt_rows(const Grid&, Index, Rows<T>, const SparseOptions&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/sparse/dense.hpp"

#include "dist/all_to_all.hpp"
#include "dist/sparse/row_sorter.hpp"
#include "dist/sparse/state.hpp"

namespace meshla {
namespace {

template <Scalar T>
struct Entry {
  Index row;
  Index col;
  T value;
};

/// Calls `produce` with a function that takes a rank and an entry, and sorts those that come here.
template <Scalar T, class Produce>
void send_to_sorters(const Grid& grid, RowSorter<Entry<T>>& sorter, Produce produce) {
  std::vector<Array<Entry<T>>> outgoing(grid.size());
  grid.all_or_none(
      [&] { produce([&](int rank, const Entry<T>& entry) { outgoing[rank].push_back(entry); }); });
  ByRank<Entry<T>> incoming;
  all_to_all(grid.state(), outgoing, incoming);
  grid.all_or_none([&] {
    for (const Entry<T>& entry : incoming.items) sorter.add(entry);
  });
}

}  // namespace

template <Scalar T>
void copy_entries(const SparseMatrix<T>& from, Index sample, const MatrixRef<T>& to) {
  const Axis& rows = to.row_axis();
  const Axis& cols = to.col_axis();
  // Transposed, so that they come out column by column.
  RowSorter<Entry<T>> sorter(to.local().cols(), from.entries() / to.grid().size());
  send_to_sorters<T>(to.grid(), sorter, [&](const auto& send) {
    from.state().for_each_entry([&](Index i, Index j, const T* values) {
      send(rows.owner(i) * cols.processes() + cols.owner(j),
           {cols.local_index(j), rows.local_index(i), values[sample]});
    });
  });
  to.grid().all_or_none([&] {
    Queue& queue = to.grid().backend().queue();
    std::vector<T> values;
    sorter.drain([&](std::span<const Entry<T>> column) {
      if (column.empty()) return;
      const Range span{column.front().col, column.back().col + 1};
      values.assign(span.size(), T{});
      for (const Entry<T>& entry : column) values[entry.col - span.begin] = entry.value;
      const Index j = column.front().row;
      queue.upload({values.data(), span.size(), 1}, to.local().block(span, {j, j + 1}));
    });
    queue.finish();
  });
}

template <Scalar T>
Rows<T> nonzero_rows(const ConstMatrixRef<T>& a) {
  const Grid& grid = a.grid();
  const Partition partition = Partition::even(a.rows(), grid.size());
  const Index own_rows = partition.rows_of(grid.rank()).size();
  RowSorter<Entry<T>> sorter(own_rows, own_rows * a.cols() / 4);
  const Index height = std::max<Index>(1, (Index{1} << 18) * grid.size() / (a.cols() + 1));
  for_each_piece({0, a.rows()}, height, [&](Range rows) {
    const ConstMatrixRef<T> band = a.row_block(rows);
    send_to_sorters<T>(grid, sorter, [&](const auto& send) {
      std::vector<T> values(band.local().size());
      const View<T> host(values.data(), band.local().rows(), band.local().cols());
      grid.backend().queue().download(band.local(), host);
      for (Index i = 0; i < host.rows(); ++i) {
        const Index row = rows.begin + band.row_axis().global_index(i);
        const int rank = partition.owner(row);
        for (Index j = 0; j < host.cols(); ++j) {
          if (host(i, j) == T{}) continue;
          send(rank,
               {row - partition.rows_of(rank).begin, a.col_axis().global_index(j), host(i, j)});
        }
      }
    });
  });

  Rows<T> own;
  grid.all_or_none([&] {
    own.reserve(sorter.size());
    sorter.drain([&](std::span<const Entry<T>> row) {
      for (const Entry<T>& entry : row) own.add(entry.col, entry.value);
      own.end_row();
    });
  });
  return own;
}

#define MESHLA_INSTANTIATE(T)                                                     \
  template void copy_entries(const SparseMatrix<T>&, Index, const MatrixRef<T>&); \
  template Rows<T> nonzero_rows(const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

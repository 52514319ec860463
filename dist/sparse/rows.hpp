#pragma once

#include "meshla/sparse.hpp"
#include "src/array.hpp"

namespace meshla {

/// One rank's rows with global columns, which ascend without repeats.
struct RowPattern {
  Array<Index> starts{0};
  Array<Index> columns{};

  Index rows() const { return std::ssize(starts) - 1; }
  void end_row() { starts.push_back(std::ssize(columns)); }
};

/// The rows that follow those of the rank before, on their way to becoming a sparse matrix.
template <Scalar T>
struct Rows : RowPattern {
  Array<T> values{};

  void reserve(Index entries) {
    columns.reserve(entries);
    values.reserve(entries);
  }
  void add(Index column, T value) {
    columns.push_back(column);
    values.push_back(value);
  }
};

/// Refuses a matrix that cannot be assembled in the memory at hand. Collective.
void require_sparse_memory(const Grid& grid, Index rows, Index cols, double entries,
                           Index value_bytes);

/// Shares out rows so that each rank has about as much of a product's work. `count_entries` calls
/// its argument with a row and a number of entries, as often as it likes. Collective.
using CountEntries = std::function<void(const std::function<void(Index row, Index entries)>&)>;
Partition balanced_partition(const Grid& grid, Index rows, const CountEntries& count_entries);

/// Moves the rows to a balanced partition, and frees each array as soon as it has served.
template <Scalar T>
SparseMatrix<T> adopt_rows(const Grid& grid, Index cols, Rows<T> own, const SparseOptions& options);

}  // namespace meshla

#include "meshla/sparse.hpp"

#include "dist/call.hpp"
#include "dist/sparse/dense.hpp"
#include "dist/sparse/limits.hpp"
#include "dist/sparse/rows.hpp"
#include "dist/sparse/state.hpp"

namespace meshla {
namespace {

void require_index(const char* name, Index index, Index size) {
  require(0 <= index && index < size, "{} {} is outside a sparse matrix of {} {}s, counted from 0",
          name, index, size, name);
}

/// Returns whether the columns of each row ascend without repeats.
bool check_rows(std::span<const Index> starts, std::span<const Index> columns, Index cols) {
  require(!starts.empty() && starts.front() == 0 && starts.back() == std::ssize(columns) &&
              std::is_sorted(starts.begin(), starts.end()),
          "the starts of sparse rows must ascend from 0 to the number of entries, {}",
          columns.size());
  bool ascending = true;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    Index before = -1;
    for (Index k = starts[i]; k < starts[i + 1]; before = columns[k++]) {
      if (before < columns[k] && columns[k] < cols) continue;
      require_index("column", columns[k], cols);
      ascending = false;
    }
  }
  return ascending;
}

template <Scalar T>
void require_room(const Grid& grid, Index rows, Index cols, std::size_t own_entries,
                  const SparseOptions& options) {
  require_samples(options.samples);
  require(0 <= rows && rows <= largest_side && 0 <= cols && cols <= largest_side,
          "a matrix cannot be {} x {}", rows, cols);
  const double entries =
      grid.state().all().all_reduced(Reduce::sum, static_cast<double>(own_entries));
  require_sparse_memory(grid, rows, cols, entries, padded_width(options.samples) * sizeof(T));
}

template <Scalar T, class... Arguments>
SparseMatrix<T> assemble(std::span<const T> values, Arguments&&... arguments) {
  SparseMatrix<T> a(std::make_shared<SparseState<T>>(std::forward<Arguments>(arguments)...));
  a.set_values(values);
  return a;
}

}  // namespace

template <Scalar T>
SparseMatrix<T> SparseMatrix<T>::from_rows(const Grid& grid, Index cols, const SparseRows<T>& own,
                                           const SparseOptions& options) {
  bool ascending = false;
  grid.all_or_none([&] { ascending = check_rows(own.starts, own.columns, cols); });
  const Placement placement(grid, Partition::of_counts(grid, std::ssize(own.starts) - 1), cols,
                            options.block_cyclic);
  require_room<T>(grid, placement.rows().size(), cols, own.columns.size(), options);
  const bool ready = ascending && placement.by_rows();
  if (grid.state().all().all_reduced(Reduce::min, Index{ready ? 1 : 0}) == 1) {
    return assemble(own.values, placement, own.starts, own.columns, options.samples);
  }

  Array<Index> rows;
  grid.all_or_none([&] {
    rows.reserve(own.columns.size());
    for (Index i = 0; i < placement.own_rows().size(); ++i) {
      rows.resize(own.starts[i + 1], placement.own_rows().begin + i);
    }
  });
  return assemble(own.values, placement, rows, own.columns, options.samples, Unsorted{});
}

template <Scalar T>
SparseMatrix<T> SparseMatrix<T>::from_triplets(const Grid& grid, Index rows, Index cols,
                                               const Triplets<T>& own,
                                               const SparseOptions& options) {
  require_room<T>(grid, rows, cols, own.columns.size(), options);
  grid.all_or_none([&] {
    require(own.rows.size() == own.columns.size(), "rank {} gives {} rows for {} columns",
            grid.rank(), own.rows.size(), own.columns.size());
    for (const Index row : own.rows) require_index("row", row, rows);
    for (const Index column : own.columns) require_index("column", column, cols);
  });
  const Partition partition = balanced_partition(grid, rows, [&](const auto& count) {
    for (const Index row : own.rows) count(row, 1);
  });
  return assemble(own.values, Placement(grid, partition, cols, options.block_cyclic), own.rows,
                  own.columns, options.samples, Unsorted{});
}

template <Scalar T>
void SparseMatrix<T>::set_values(std::span<const T> values) {
  state_->store(values);
  state_->upload();
}

template <Scalar T>
const Grid& SparseMatrix<T>::grid() const {
  return state_->grid();
}

template <Scalar T>
Index SparseMatrix<T>::entries() const {
  return state_->entries();
}

template <Scalar T>
Index SparseMatrix<T>::samples() const {
  return state_->samples();
}

template <Scalar T>
double SparseMatrix<T>::bytes_held() const {
  return state_->bytes();
}

template <Scalar T>
const Partition& SparseMatrix<T>::row_partition() const {
  return state_->placement().rows();
}

template <Scalar T>
const Partition& SparseMatrix<T>::col_partition() const {
  return state_->placement().cols();
}

template <Scalar T>
Matrix<T> SparseMatrix<T>::to_dense(const Layout& layout, Index sample) const {
  require(0 <= sample && sample < samples(), "there is no sample {} among {}", sample, samples());
  Matrix<T> dense(grid(), rows(), cols(), layout);
  copy_entries(*this, sample, dense);
  return dense;
}

template <Scalar T>
void multiply(Given<T> alpha, const SparseMatrix<T>& a, const Vector<T>& x, Given<T> beta,
              Vector<T>& y) {
  require_fit(a, x, y);
  Queue& queue = a.grid().backend().queue();
  const View<T> out = flat(y.local());
  if (alpha == T{}) {
    queue.kernels<T>().add(0, out, beta, out, {});
  } else {
    a.state().product().multiply(alpha, x.local().data(), beta, out.data());
  }
  queue.finish();
}

#define MESHLA_INSTANTIATE(T)     \
  template class SparseMatrix<T>; \
  template void multiply<T>(T, const SparseMatrix<T>&, const Vector<T>&, T, Vector<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

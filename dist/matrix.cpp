#include "meshla/matrix.hpp"

#include <array>

#include "dist/call.hpp"
#include "dist/make_axis.hpp"
#include "dist/memory_check.hpp"
#include "dist/transfer.hpp"

namespace meshla {
namespace {

/// A matrix with no storage yet, whose leading dimension is that of owned storage.
template <Scalar T>
MatrixRef<T> outline(const Grid& grid, Index rows, Index cols, Layout layout) {
  const Tuning& tuning = grid.tuning();
  const bool by_default = layout.row_block == 0 && layout.col_block == 0;
  if (by_default && !tuning.keep_distributed && std::max(rows, cols) <= tuning.one_block_order) {
    layout.row_block = layout.col_block = std::max(tuning.one_block_order, tuning.block(0));
  }
  const Axis row_axis = make_axis(grid, Over::grid_rows, rows, layout.row_block, layout.source_row);
  const Axis col_axis = make_axis(grid, Over::grid_cols, cols, layout.col_block, layout.source_col);
  const Index height = row_axis.local_size();
  return {grid,
          row_axis,
          col_axis,
          {nullptr, height, col_axis.local_size(), padded_ld<T>(grid, height)}};
}

template <Scalar T>
MatrixRef<T> stored_at(const MatrixRef<T>& a, T* first, Index ld) {
  return {a.grid(), a.row_axis(), a.col_axis(), {first, a.local().rows(), a.local().cols(), ld}};
}

using Axes = std::optional<std::array<Axis, 2>>;

/// A matrix that only some ranks of a grid have, as this rank sees it, and where all the ranks sit.
template <class Ref>
std::pair<Ref, Seats> seated(const Grid& all, const std::optional<Ref>& own,
                             const std::vector<Axes>& axes) {
  Seats seats;
  Axes seen;
  Index holders = 0;
  for (const Axes& of_rank : axes) {
    seats.push_back(of_rank ? std::pair((*of_rank)[0].self(), (*of_rank)[1].self())
                            : std::pair(-1, -1));
    if (of_rank) seen = of_rank;
    holders += of_rank ? 1 : 0;
  }
  require(seen && holders == Index{(*seen)[0].processes()} * (*seen)[1].processes(),
          "every rank of a matrix's grid must pass that matrix");
  if (own) return {Ref(all, own->row_axis(), own->col_axis(), own->local()), seats};
  return {Ref(all, (*seen)[0].seen_by(-1), (*seen)[1].seen_by(-1), {}), seats};
}

template <Scalar T>
void require_same_size(Op op, const ConstMatrixRef<T>& from, const ConstMatrixRef<T>& to) {
  require(op_rows(op, from) == to.rows() && op_cols(op, from) == to.cols(),
          "cannot copy {} x {} entries to a {} x {} matrix", op_rows(op, from), op_cols(op, from),
          to.rows(), to.cols());
}

}  // namespace

Axis make_axis(const Grid& grid, Over over, Index size, Index block, int source) {
  const Axis::Seat seat = grid.state().seat(over);
  require(size >= 0 && size <= largest_side, "a matrix cannot have a side of {}", size);
  require(block >= 0, "a block size cannot be {}", block);
  require(source >= 0 && source < seat.processes, "source process {} is outside the {}x{} grid",
          source, grid.shape().rows, grid.shape().cols);
  if (block == 0) {
    // A large grid needs several blocks on each process more than it needs wide ones.
    const Index widest = std::max(grid.shape().rows, grid.shape().cols);
    block = std::min(grid.tuning().block(size), std::max<Index>(24, size / (4 * widest) / 8 * 8));
  }
  return {size, std::min(block, std::max<Index>(size, Index{1} << 31)), source, seat};
}

template <Scalar T>
ConstMatrixRef<T> ConstMatrixRef<T>::block(Range rows, Range cols) const {
  const auto within = [](Range r, Index size) {
    return 0 <= r.begin && r.begin <= r.end && r.end <= size;
  };
  require(within(rows, this->rows()) && within(cols, this->cols()),
          "rows [{}, {}) and columns [{}, {}) are not a block of a {} x {} matrix", rows.begin,
          rows.end, cols.begin, cols.end, this->rows(), this->cols());
  return {grid_, row_axis_.sub(rows), col_axis_.sub(cols),
          local_.block(row_axis_.local_range(rows), col_axis_.local_range(cols))};
}

template <Scalar T>
Matrix<T>::Matrix(MatrixRef<T> entries, Index capacity)
    : MatrixRef<T>(std::move(entries)), capacity_(capacity) {}

template <Scalar T>
Matrix<T>::Matrix(const Grid& grid, Index rows, Index cols, const Layout& layout)
    : MatrixRef<T>(outline<T>(grid, rows, cols, layout)) {
  const double bytes = local_bytes(grid, rows, cols, layout);
  // Asking the system takes longer than factoring a small matrix.
  if (static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T) > bytes_worth_a_check) {
    grid.require_memory(bytes, fmt::format("a {} x {} matrix", rows, cols));
  }
  grid.all_or_none([&] {
    const Memory& memory =
        storage_.emplace(grid.backend().allocate(static_cast<std::size_t>(bytes)));
    MatrixRef<T>::operator=(
        stored_at(*this, reinterpret_cast<T*>(memory.get()), this->local().ld()));
  });
  capacity_ = static_cast<Index>(bytes) / Index{sizeof(T)};
  grid.backend().queue().kernels<T>().fill(0, this->local(), {});
  grid.backend().queue().finish();
}

template <Scalar T>
Matrix<T> Matrix<T>::wrap(const Grid& grid, Index rows, Index cols, const Layout& layout, T* local,
                          Index ld, Index capacity) {
  const MatrixRef<T> a = stored_at(outline<T>(grid, rows, cols, layout), local, ld);
  grid.all_or_none([&] {
    require(capacity == 0 || (capacity > 0 && local != nullptr),
            "rank {} wraps an array that cannot have a capacity of {}", grid.rank(), capacity);
    if (a.local().empty()) return;
    require(local != nullptr, "rank {} wraps a null pointer, but holds entries", grid.rank());
    require(ld >= a.local().rows(), "rank {} has a leading dimension of {} for {} local rows",
            grid.rank(), ld, a.local().rows());
    require(capacity == 0 || capacity / ld >= a.local().cols(),
            "rank {} has a capacity of {} for {} local columns with a leading dimension of {}",
            grid.rank(), capacity, a.local().cols(), ld);
  });
  return {a, capacity == 0 && a.local().contiguous() ? a.local().size() : capacity};
}

template <Scalar T>
double Matrix<T>::local_bytes(const Grid& grid, Index rows, Index cols, const Layout& layout) {
  const View<T> local = outline<T>(grid, rows, cols, layout).local();
  if (local.empty()) return 0;
  const double entries = static_cast<double>(local.ld()) * static_cast<double>(local.cols());
  if (grid.backend().host_accessible()) return entries * sizeof(T);
  // A device cannot lengthen a block, so the transpose gets its room now if that is little more.
  const MatrixRef<T> flipped =
      outline<T>(grid, cols, rows, layout_of(outline<T>(grid, rows, cols, layout)));
  const double wanted =
      static_cast<double>(flipped.local().rows()) * static_cast<double>(flipped.local().cols());
  return (wanted <= entries * 17 / 16 ? std::max(entries, wanted) : entries) * sizeof(T);
}

template <Scalar T>
Matrix<T> clone(const ConstMatrixRef<T>& a) {
  Matrix<T> copy(a.grid(), a.rows(), a.cols(), layout_of(a));
  redistribute(a, copy);
  return copy;
}

template <Scalar T>
void redistribute(const ConstMatrixRef<T>& from, const MatrixRef<T>& to, Op op) {
  require_same_size(op, from, to);
  if (from.grid() != to.grid()) {
    int relation = MPI_UNEQUAL;
    MPI_Comm_compare(from.grid().comm(), to.grid().comm(), &relation);
    require(relation == MPI_CONGRUENT, "the two grids must have the same ranks in the same order");
    require(from.grid().backend().name() == to.grid().backend().name(),
            "the two grids must have the same backend");
  }
  const Call call(to.grid());
  transfer_on_all_ranks(call.lane(), from, to, op);
  call.finish();
}

template <Scalar T>
void redistribute_within(const Grid& all, const std::optional<ConstMatrixRef<T>>& from,
                         const std::optional<MatrixRef<T>>& to) {
  const auto axes_on_each_rank = [&](const auto& a) {
    return all.state().all().all_gather(a ? Axes({a->row_axis(), a->col_axis()}) : Axes());
  };
  const auto source = seated(all, from, axes_on_each_rank(from));
  const auto target = seated(all, to, axes_on_each_rank(to));
  require_same_size(Op::none, source.first, target.first);
  const Call call(all);
  transfer(call.lane(), source.first, source.second, target.first, target.second);
  call.finish();
}

template <Scalar T>
void set_entries(const MatrixRef<T>& a, const Given<std::function<T(Index, Index)>>& entry) {
  const View<T> local = a.local();
  const IndexMap row_map = a.row_axis().map();
  Queue& queue = a.grid().backend().queue();
  a.grid().all_or_none([&] {
    if (local.empty()) return;
    constexpr Index most = 1 << 16;
    std::vector<T> values(static_cast<std::size_t>(std::min(most, local.size())));
    for_each_piece({0, local.rows()}, most, [&](Range rows) {
      std::vector<Index> global_rows;
      for (Index i = rows.begin; i < rows.end; ++i) global_rows.push_back(row_map.global(i));
      for_each_piece({0, local.cols()}, most / rows.size(), [&](Range cols) {
        const View<T> tile(values.data(), rows.size(), cols.size());
        for (Index j = 0; j < tile.cols(); ++j) {
          const Index column = a.col_axis().global_index(cols.begin + j);
          for (Index i = 0; i < tile.rows(); ++i) tile(i, j) = entry(global_rows[i], column);
        }
        queue.upload(tile, local.block(rows, cols));
      });
    });
    queue.finish();
  });
}

template <Scalar T>
std::vector<T> gather(const ConstMatrixRef<T>& a) {
  std::vector<T> entries;
  a.grid().all_or_none([&] { entries.resize(static_cast<std::size_t>(a.rows() * a.cols())); });
  const View<T> whole(entries.data(), a.rows(), a.cols());
  const Axis rows = Axis::replicated(a.rows());
  const Axis cols = Axis::replicated(a.cols());
  const Call call(a.grid());
  for_each_tile(a.grid().state(), rows, cols, rows, cols, [&](Range is, Range js) {
    const Temporaries temporaries(call.lane());
    const auto tile = aligned(call.lane(), a.block(is, js), rows.sub(is), cols.sub(js));
    call.lane().queue.download(tile.local(), whole.block(is, js));
  });
  return entries;
}

#define MESHLA_INSTANTIATE(T)                                                               \
  template class ConstMatrixRef<T>;                                                         \
  template class Matrix<T>;                                                                 \
  template Matrix<T> clone(const ConstMatrixRef<T>&);                                       \
  template void redistribute(const ConstMatrixRef<T>&, const MatrixRef<T>&, Op);            \
  template void set_entries<T>(const MatrixRef<T>&, const std::function<T(Index, Index)>&); \
  template decltype(redistribute_within<T>) redistribute_within<T>;                         \
  template std::vector<T> gather(const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

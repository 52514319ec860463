// Transposing a distributed matrix in place is two things: each rank transposes its own array, and
// the ranks trade entries, so that rows are dealt out as columns were and columns as rows were.
#include <array>

#include "dist/call.hpp"
#include "dist/transfer.hpp"
#include "dist/transpose/paging.hpp"
#include "meshla/transpose.hpp"

namespace meshla {
namespace {

template <Scalar T>
MatrixRef<T> contiguous(const Grid& grid, const Axis& rows, const Axis& cols, T* first) {
  return {grid, rows, cols, {first, rows.local_size(), cols.local_size()}};
}

/// Brings a matrix onto other axes within its own array.
template <Scalar T>
class Trade {
 public:
  /// `ld` is that of the array before. Nothing is allocated or sent yet.
  Trade(const Grid& grid, const std::array<Axis, 2>& from, Index ld, const std::array<Axis, 2>& to,
        Index capacity)
      : grid_(grid),
        from_(from),
        ld_(ld),
        to_(to),
        height_(to[0].local_size()),
        step_width_(columns_in_share(steps_per_rank, grid.state().piece_size())),
        paging_({from[1], from[0].local_size() > 0 ? ld : 0}, {to[1], height_}, capacity,
                step_width_, columns_in_share(pages_per_rank, grid.state().piece_size())) {}

  Index workspace_bytes() const {
    return (step_width_ + paging_.spares() * paging_.page_width()) * height_ * Index{sizeof(T)};
  }

  void run(Lane& lane, T* array, std::byte* workspace) const {
    const MatrixRef<T> source(grid_, from_[0], from_[1],
                              {array, from_[0].local_size(), from_[1].local_size(), ld_});
    T* const arrivals = reinterpret_cast<T*>(workspace);
    const Index width = paging_.page_width();
    const auto in_slot = [&](Index slot, Index page, Range cols) {
      const Index spare = slot - paging_.first_spare();
      T* const first = spare < 0 ? array + slot * width * height_
                                 : arrivals + (step_width_ + spare * width) * height_;
      return View<T>(first + (cols.begin - page * width) * height_, height_, cols.size());
    };
    const auto of_page = [&](Index page, Range cols) {
      return intersect(cols, {page * width, (page + 1) * width});
    };

    for (const Range step : paging_.steps()) {
      const MatrixRef<T> arrived = contiguous(grid_, to_[0], to_[1].sub(step), arrivals);
      transfer(lane, source.col_block(step), arrived);
      if (arrived.local().empty()) continue;
      const Range own = to_[1].local_range(step);
      for (Index page = own.begin / width; page * width < own.end; ++page) {
        const Range cols = of_page(page, own);
        lane.kernels<T>().copy(
            Op::none, arrived.local().col_block({cols.begin - own.begin, cols.end - own.begin}),
            in_slot(paging_.slot_of(page), page, cols), {});
      }
    }
    for (const Paging::Move& move : paging_.moves_home()) {
      const Range cols = of_page(move.page, {0, to_[1].local_size()});
      lane.kernels<T>().copy(Op::none, in_slot(move.from_slot, move.page, cols),
                             in_slot(move.to_slot, move.page, cols), {});
    }
  }

 private:
  static constexpr Index steps_per_rank = 128;
  static constexpr Index pages_per_rank = 8192;

  /// The local columns in one of so many parts, unless that is too little for a message or too much
  /// for a cache. The same on every rank.
  Index columns_in_share(Index parts, Index piece) const {
    const Index height = std::max(from_[0].largest_local_size(), to_[0].largest_local_size());
    const Index share = std::max(from_[0].largest_local_size() * from_[1].largest_local_size(),
                                 to_[0].largest_local_size() * to_[1].largest_local_size()) /
                        parts;
    return ceil_div(std::clamp(share, ceil_div(8 * piece, parts), piece), height);
  }

  const Grid& grid_;
  std::array<Axis, 2> from_;
  Index ld_;
  std::array<Axis, 2> to_;
  Index height_;
  Index step_width_;
  Paging paging_;
};

/// Asking the system takes longer than transposing a small matrix.
template <Scalar T>
void require_memory_for(const ConstMatrixRef<T>& a, Index bytes) {
  if (static_cast<double>(a.rows()) * static_cast<double>(a.cols()) * sizeof(T) < 0x1p28) return;
  a.grid().require_memory(static_cast<double>(bytes),
                          fmt::format("transposing a {} x {} matrix", a.rows(), a.cols()));
}

template <Scalar T>
void transpose_own_array(const Grid& grid, View<T> a) {
  Queue& queue = grid.backend().queue();
  Memory workspace;
  grid.all_or_none([&] {
    const Index bytes = queue.kernels<T>().transposition_workspace(a.rows(), a.cols(), a.ld());
    workspace = grid.backend().allocate(static_cast<std::size_t>(bytes));
  });
  queue.kernels<T>().transpose_in_place(Op::transpose, a, workspace.get());
  queue.finish();
}

}  // namespace

template <Scalar T>
void Matrix<T>::reserve(Index entries) {
  if (!storage_ || entries == capacity_) return;
  Backend& backend = this->grid().backend();
  const auto bytes = static_cast<std::size_t>(entries) * sizeof(T);
  const View<T> own = this->local();
  const auto own_in = [&](const Memory& memory) {
    return View<T>(reinterpret_cast<T*>(memory.get()), own.rows(), own.cols(), own.ld());
  };
  backend.queue().finish();
  if (!backend.try_resize(*storage_, bytes)) {
    if (entries < capacity_) return;
    Memory larger = backend.allocate(bytes);
    backend.queue().kernels<T>().copy(Op::none, own, own_in(larger), {});
    backend.queue().finish();
    storage_ = std::move(larger);
  }
  capacity_ = entries;
  MatrixRef<T>::operator=({this->grid(), this->row_axis(), this->col_axis(), own_in(*storage_)});
}

template <Scalar T>
void Matrix<T>::transpose_in_place(Op op) {
  if (op == Op::none) return;
  const Grid grid = this->grid();
  const Layout layout = layout_of(*this);
  const Axis old_rows = this->row_axis();
  const Axis old_cols = this->col_axis();
  const Axis rows(old_cols.size(), layout.row_block, layout.source_row,
                  grid.state().seat(Over::grid_rows));
  const Axis cols(old_rows.size(), layout.col_block, layout.source_col,
                  grid.state().seat(Over::grid_cols));
  const Index entries = rows.local_size() * cols.local_size();
  const Index ld =
      this->local().contiguous() ? std::max<Index>(old_rows.local_size(), 1) : this->local().ld();
  const Index capacity = std::max(capacity_, entries);

  // The trade goes along the longer side, which has the more blocks.
  const bool trades = grid.size() > 1 && !this->empty();
  const bool trades_first = trades && old_cols.size() > old_rows.size();
  const View<T> shape = trades_first
                            ? View<T>(nullptr, cols.local_size(), rows.local_size())
                            : View<T>(nullptr, old_rows.local_size(), old_cols.local_size(), ld);
  Queue& queue = grid.backend().queue();
  std::optional<Trade<T>> trade;
  Index bytes = 0;
  grid.all_or_none([&] {
    require(storage_ || capacity_ >= this->local().size(),
            "rank {} wraps an array with gaps between its columns, which may be overwritten only "
            "if it is wrapped with a capacity",
            grid.rank());
    require(storage_ || capacity_ >= entries,
            "rank {} wraps an array of {} entries, but holds {} x {} of the transposed matrix",
            grid.rank(), capacity_, rows.local_size(), cols.local_size());
    bytes = queue.kernels<T>().transposition_workspace(shape.rows(), shape.cols(), shape.ld());
    if (trades_first) {
      trade.emplace(grid, std::array{old_rows, old_cols}, ld, std::array{cols, rows}, capacity);
    } else if (trades) {
      trade.emplace(grid, std::array{old_cols, old_rows}, std::max<Index>(old_cols.local_size(), 1),
                    std::array{rows, cols}, capacity);
    }
    if (trade) bytes = std::max(bytes, trade->workspace_bytes());
  });
  require_memory_for(*this, bytes + (capacity - capacity_) * Index{sizeof(T)});
  std::optional<Call> call;
  if (trade) call.emplace(grid);
  Memory workspace;
  grid.all_or_none([&] {
    workspace = grid.backend().allocate(static_cast<std::size_t>(bytes));
    reserve(capacity);
  });

  T* const array = this->local().data();
  if (trades_first) trade->run(call->lane(), array, workspace.get());
  queue.kernels<T>().transpose_in_place(op, {array, shape.rows(), shape.cols(), shape.ld()},
                                        workspace.get());
  if (trades && !trades_first) trade->run(call->lane(), array, workspace.get());
  queue.finish();
  MatrixRef<T>::operator=(contiguous(grid, rows, cols, array));
  // A rank whose share has shrunk gives back the rest.
  if (entries < capacity_ - capacity_ / 8) reserve(entries);
}

Index balanced_block(const Grid& grid, Index rows, Index cols) {
  const GridState& state = grid.state();
  // The sum over the ranks of the larger of their two shares.
  const auto entries_held = [&](Index block) {
    const auto share = [&](Index size, Over over, int process) {
      return static_cast<double>(Axis(size, block, 0, state.seat(over)).local_size(process));
    };
    double sum = 0;
    for (int p = 0; p < grid.shape().rows; ++p) {
      for (int q = 0; q < grid.shape().cols; ++q) {
        sum += std::max(share(rows, Over::grid_rows, p) * share(cols, Over::grid_cols, q),
                        share(cols, Over::grid_rows, p) * share(rows, Over::grid_cols, q));
      }
    }
    return sum;
  };
  const double good_enough = entries_held(1) * 1.03;
  Index block = 256;
  while (entries_held(block) > good_enough) block -= block > 16 ? 8 : 1;
  return block;
}

template <Scalar T>
Matrix<T> adopt_row_major(const Grid& grid, Index rows, Index cols, const Layout& layout,
                          T* local) {
  const Index height = Matrix<T>::wrap(grid, rows, cols, layout, local, rows).local().rows();
  Matrix<T> a = Matrix<T>::wrap(grid, rows, cols, layout, local, std::max<Index>(height, 1));
  transpose_own_array(grid, View<T>(local, a.local().cols(), height));
  return a;
}

template <Scalar T>
void release_row_major(Matrix<T>&& a) {
  const View<T> own = a.local();
  a.grid().all_or_none([&] {
    require(own.empty() || own.contiguous(), "rank {} has gaps between its columns",
            a.grid().rank());
  });
  transpose_own_array(a.grid(), View<T>(own.data(), own.rows(), own.cols()));
  const Matrix<T> ended = std::move(a);
}

#define MESHLA_INSTANTIATE(T)                               \
  template void Matrix<T>::transpose_in_place(Op);          \
  template decltype(adopt_row_major<T>) adopt_row_major<T>; \
  template decltype(release_row_major<T>) release_row_major<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

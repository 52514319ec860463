#include "dist/transfer.hpp"

#include <map>

#include "dist/messages.hpp"
#include "dist/parcel.hpp"
#include "dist/square_tiles.hpp"

namespace meshla {
namespace {

/// Calls visit(local index, global index, length) for the stretches of this rank's indices of
/// `own` that lie within one block of `other`.
template <class Visit>
void for_each_stretch(const Axis& own, const Axis& other, Visit visit) {
  const IndexMap map = own.map();
  const Index count = own.local_size();
  for (Index local = 0; local < count;) {
    const Index global = map.global(local);
    const Index length = std::min(own.block_end(global), other.block_end(global)) - global;
    visit(local, global, length);
    local += length;
  }
}

/// The usual length of such a stretch.
Index stretch(const Axis& a, const Axis& b) {
  const auto block = [](const Axis& axis) {
    return axis.has_one_owner() ? axis.size() : axis.block();
  };
  return std::max<Index>(std::min(block(a), block(b)), 1);
}

/// This rank's indices of `own`, sorted by the process that holds them on `other`.
std::vector<Selection> select_by_owner(const Axis& own, const Axis& other) {
  std::vector<Selection> selections(static_cast<std::size_t>(other.processes()));
  for_each_stretch(own, other, [&](Index local, Index global, Index length) {
    selections[other.owner(global)].add(local, length);
  });
  return selections;
}

/// The indices that this rank holds on both axes.
std::vector<Run> staying(const Axis& from, const Axis& to) {
  std::vector<Run> runs;
  for_each_stretch(from, to, [&](Index local, Index global, Index length) {
    if (to.owner(global) == to.self()) append(runs, {local, to.local_index(global), length});
  });
  return runs;
}

/// Which part of a matrix each rank holds.
struct Placement {
  GridShape shape;
  const Axis& rows;
  const Axis& cols;
  const Seats* seats;

  int coordinate(Over over, int rank) const {
    return over == Over::grid_rows   ? rank / shape.cols
           : over == Over::grid_cols ? rank % shape.cols
                                     : 0;
  }
  std::pair<int, int> part(int rank) const {
    if (seats != nullptr) return (*seats)[rank];
    return {coordinate(rows.over(), rank), coordinate(cols.over(), rank)};
  }

  /// The axis that is dealt out to several processes along `over`, if any.
  const Axis* axis_over(Over over) const {
    if (rows.over() == over && rows.processes() > 1) return &rows;
    return cols.over() == over && cols.processes() > 1 ? &cols : nullptr;
  }

  /// Whether one of two ranks takes from the other. Of all replicas, a rank uses the nearest.
  bool in_reach(int a, int b) const {
    const auto reaches = [&](Over over) {
      return axis_over(over) != nullptr || coordinate(over, a) == coordinate(over, b);
    };
    return seats != nullptr || (reaches(Over::grid_rows) && reaches(Over::grid_cols));
  }

  bool is_everywhere() const {
    return seats == nullptr && axis_over(Over::grid_rows) == nullptr &&
           axis_over(Over::grid_cols) == nullptr;
  }
};

/// The direction, if any, along which all ranks need the same entries and hold them among
/// themselves. Broadcasts then spare each sender a message to every rank.
Over broadcast_direction(const Placement& from, const Placement& to) {
  if (from.seats != nullptr || from.shape != to.shape) return Over::nothing;
  for (const Over over : {Over::grid_rows, Over::grid_cols}) {
    if (from.axis_over(over) == nullptr || to.axis_over(over) != nullptr) continue;
    const Axis* const across =
        from.axis_over(over == Over::grid_rows ? Over::grid_cols : Over::grid_rows);
    if (across == nullptr || across->aligned_with(across == &from.rows ? to.rows : to.cols))
      return over;
  }
  return Over::nothing;
}

/// to = op(from). Under a transposition, each block of entries is a kernel call of its own.
template <Scalar T>
class Exchange {
 public:
  Exchange(Lane& lane, Op op, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
           const Seats* from_seats = nullptr, const Seats* to_seats = nullptr)
      : lane_(lane),
        op_(op),
        grid_(to.grid().state()),
        source_(from.local()),
        target_(to.local()),
        from_{from.grid().shape(), from.row_axis(), from.col_axis(), from_seats},
        to_{to.grid().shape(), op == Op::none ? to.row_axis() : to.col_axis(),
            op == Op::none ? to.col_axis() : to.row_axis(), to_seats} {}

  void run() {
    if (from_.is_everywhere()) return copy_own_part();
    const Temporaries temporaries(lane_);
    rows_out_ = select_by_owner(from_.rows, to_.rows);
    cols_out_ = select_by_owner(from_.cols, to_.cols);
    rows_in_ = select_by_owner(to_.rows, from_.rows);
    cols_in_ = select_by_owner(to_.cols, from_.cols);

    const Over over = broadcast_direction(from_, to_);
    Messages messages(lane_, over != Over::nothing ? grid_.along(over) : grid_.all());
    const int self = grid_.all().rank();
    std::map<std::pair<int, int>, std::vector<int>> receivers;
    for (int rank = 0; rank < grid_.all().size(); ++rank) {
      if (!from_.in_reach(self, rank)) continue;
      if (over != Over::nothing) {
        if (!in_line(over, rank)) continue;
        const View<T> data = rank == self ? outgoing(to_.part(self)) : incoming(rank);
        if (!data.empty()) messages.broadcast(data, from_.coordinate(over, rank));
      } else if (rank != self) {
        if (const View<T> data = incoming(rank); !data.empty()) messages.receive(data, rank);
        receivers[to_.part(rank)].push_back(rank);
      }
    }
    for (const auto& [part, ranks] : receivers) {
      if (const View<T> data = outgoing(part); !data.empty()) messages.send(data, ranks);
    }
    copy_own_part();
    messages.wait();
    for (const Parcel<T>& parcel : to_unpack_) {
      place(parcel.message, parcel.rows->from_message(), parcel.cols->from_message());
    }
  }

 private:
  bool in_line(Over over, int rank) const {
    const Over across = over == Over::grid_rows ? Over::grid_cols : Over::grid_rows;
    return from_.coordinate(across, rank) == grid_.along(across).rank();
  }

  void copy_own_part() const {
    if (source_.empty() || target_.empty()) return;
    place(source_, staying(from_.rows, to_.rows), staying(from_.cols, to_.cols));
  }

  void place(View<const T> entries, std::span<const Run> rows, std::span<const Run> cols) const {
    if (op_ == Op::none) return lane_.kernels<T>().copy_runs(entries, rows, cols, target_);
    for (const Run& i : rows) {
      for (const Run& j : cols) {
        lane_.kernels<T>().copy(
            op_, entries.block({i.from, i.from + i.length}, {j.from, j.from + j.length}),
            target_.block({j.to, j.to + j.length}, {i.to, i.to + i.length}), {});
      }
    }
  }

  View<T> outgoing(std::pair<int, int> part) {
    if (part.first < 0) return {};
    Parcel<T> parcel{&rows_out_[part.first], &cols_out_[part.second]};
    if (!parcel.empty() && !parcel.borrow(source_)) parcel.pack(lane_, source_);
    return parcel.message;
  }

  View<T> incoming(int rank) {
    const std::pair<int, int> part = from_.part(rank);
    if (part.first < 0) return {};
    Parcel<T> parcel{&rows_in_[part.first], &cols_in_[part.second]};
    if (!parcel.empty() && (op_ != Op::none || !parcel.borrow(target_))) {
      parcel.allocate(lane_);
      to_unpack_.push_back(parcel);
    }
    return parcel.message;
  }

  Lane& lane_;
  Op op_;
  const GridState& grid_;
  View<const T> source_;
  View<T> target_;
  Placement from_;
  Placement to_;
  std::vector<Selection> rows_out_, cols_out_, rows_in_, cols_in_;
  std::vector<Parcel<T>> to_unpack_;
};

}  // namespace

void for_each_tile(const GridState& grid, const Axis& a_rows, const Axis& a_cols,
                   const Axis& b_rows, const Axis& b_cols,
                   const std::function<void(Range, Range)>& visit) {
  if (a_rows.size() == 0 || a_cols.size() == 0) return;
  const Index piece = grid.piece_size();
  const Index height = std::max(a_rows.largest_local_size(), b_rows.largest_local_size());
  const Index width = std::max(a_cols.largest_local_size(), b_cols.largest_local_size());
  // Long columns, but enough of them for a transposition to read whole cache lines.
  const Index row_limit = std::clamp<Index>(piece / std::min<Index>(width, 64), 1, height);
  const auto window = [](const Axis& a, const Axis& b, Index largest, Index limit) {
    return largest <= limit ? a.size() : std::min(a.window(limit), b.window(limit));
  };
  for_each_piece({0, a_cols.size()}, window(a_cols, b_cols, width, piece / row_limit),
                 [&](Range cols) {
                   for_each_piece({0, a_rows.size()}, window(a_rows, b_rows, height, row_limit),
                                  [&](Range rows) { visit(rows, cols); });
                 });
}

template <Scalar T>
void transfer(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to, Op op) {
  // The target's axes, in the orientation of the source.
  const Axis& rows = op == Op::none ? to.row_axis() : to.col_axis();
  const Axis& cols = op == Op::none ? to.col_axis() : to.row_axis();
  const bool same_places = from.grid().shape() == to.grid().shape() &&
                           from.row_axis().aligned_with(rows) && from.col_axis().aligned_with(cols);
  if (same_places) return lane.kernels<T>().copy(op, from.local(), to.local(), {});

  const GridState& grid = to.grid().state();
  if (op == Op::none) {
    return for_each_tile(grid, from.row_axis(), from.col_axis(), rows, cols,
                         [&](Range is, Range js) {
                           Exchange<T>(lane, op, from.block(is, js), to.block(is, js)).run();
                         });
  }
  // Small blocks are put together first, and transposed in one call.
  const bool by_blocks =
      stretch(from.row_axis(), rows) >= grid.piece_size() / 128 / stretch(from.col_axis(), cols);
  for_each_square_tile(grid, from.row_axis(), from.col_axis(), rows, cols, [&](Range is, Range js) {
    const ConstMatrixRef<T> source = from.block(is, js);
    const MatrixRef<T> target = to.block(js, is);
    if (by_blocks) return Exchange<T>(lane, op, source, target).run();
    const Temporaries temporaries(lane);
    const MatrixRef<T> arrived = temporary<T>(lane, to.grid(), rows.sub(is), cols.sub(js));
    Exchange<T>(lane, Op::none, source, arrived).run();
    lane.kernels<T>().copy(op, arrived.local(), target.local(), {});
  });
}

template <Scalar T>
void transfer(Lane& lane, const ConstMatrixRef<T>& from, const Seats& from_seats,
              const MatrixRef<T>& to, const Seats& to_seats) {
  for_each_tile(to.grid().state(), from.row_axis(), from.col_axis(), to.row_axis(), to.col_axis(),
                [&](Range is, Range js) {
                  Exchange<T>(lane, Op::none, from.block(is, js), to.block(is, js), &from_seats,
                              &to_seats)
                      .run();
                });
}

#define MESHLA_INSTANTIATE(T)                                                                \
  template void transfer(Lane&, const ConstMatrixRef<T>&, const MatrixRef<T>&, Op);          \
  template void transfer(Lane&, const ConstMatrixRef<T>&, const Seats&, const MatrixRef<T>&, \
                         const Seats&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/transfer.hpp"

#include <array>
#include <map>

#include "dist/messages.hpp"
#include "dist/outboxes.hpp"
#include "dist/placement.hpp"
#include "dist/square_tiles.hpp"

namespace meshla {
namespace {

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
    const Temporaries temporaries(lane_);
    start();
    finish();
  }

  /// For a source that already lies in its place within the target.
  void run_in_place() {
    in_place_ = true;
    run();
  }

  void start(Outbox* outbox = nullptr) {
    outbox_ = outbox;
    if (from_.is_everywhere()) return copy_own_part();
    rows_out_ = select_by_owner(from_.rows, to_.rows);
    cols_out_ = select_by_owner(from_.cols, to_.cols);
    rows_in_ = select_by_owner(to_.rows, from_.rows);
    cols_in_ = select_by_owner(to_.cols, from_.cols);

    const Over over = broadcast_direction(from_, to_);
    Messages& messages =
        messages_.emplace(lane_, over != Over::nothing ? grid_.along(over) : grid_.all());
    const int self = grid_.all().rank();
    std::map<std::pair<int, int>, std::vector<int>> receivers;
    for (int rank = 0; rank < grid_.all().size(); ++rank) {
      if (!from_.in_reach(self, rank)) continue;
      if (over != Over::nothing) {
        if (!in_line(over, rank)) continue;
        const View<T> data = rank == self ? outgoing(to_.part(self)) : incoming(rank);
        if (!data.empty()) messages.broadcast(data, from_.coordinate(over, rank));
      } else if (rank != self) {
        receive(rank);
        receivers[to_.part(rank)].push_back(rank);
      }
    }
    for (auto& [part, ranks] : receivers) send(outgoing(part), ranks);
    copy_own_part();
  }

  void finish() {
    if (messages_) messages_->wait();
    for (const Parcel<T>& parcel : to_unpack_) unpack(parcel);
    if (outbox_ == nullptr) return;
    auto parcel = to_collect_.begin();
    for (std::byte* const first : outbox_->collect()) {
      parcel->message = {reinterpret_cast<T*>(first), parcel->rows->size(), parcel->cols->size()};
      unpack(*parcel++);
    }
    outbox_->exchange_receipts();
  }

 private:
  bool is_near(int rank) const { return outbox_ != nullptr && outbox_->reaches(rank); }

  void receive(int rank) {
    if (!is_near(rank)) {
      if (const View<T> data = incoming(rank); !data.empty()) messages_->receive(data, rank);
    } else if (const Parcel<T> parcel = parcel_from(from_.part(rank)); !parcel.empty()) {
      outbox_->expect(parcel.rows->size() * parcel.cols->size() * Index{sizeof(T)}, rank);
      to_collect_.push_back(parcel);
    }
  }

  void send(View<T> data, std::vector<int>& ranks) {
    if (data.empty()) return;
    std::erase_if(ranks, [&](int rank) {
      if (is_near(rank)) outbox_->announce(data.data(), data.size() * Index{sizeof(T)}, rank);
      return is_near(rank);
    });
    messages_->send(data, ranks);
  }

  bool in_line(Over over, int rank) const {
    const Over across = over == Over::grid_rows ? Over::grid_cols : Over::grid_rows;
    return from_.coordinate(across, rank) == grid_.along(across).rank();
  }

  void copy_own_part() const {
    if (in_place_ || source_.empty() || target_.empty()) return;
    place(source_, staying(from_.rows, to_.rows), staying(from_.cols, to_.cols));
  }

  void unpack(const Parcel<T>& parcel) const {
    place(parcel.message, parcel.rows->from_message(), parcel.cols->from_message());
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
    if (parcel.empty() || (outbox_ == nullptr && parcel.borrow(source_))) return parcel.message;
    Arena& room = outbox_ != nullptr ? outbox_->room() : lane_.scratch;
    const View<T> message = room.take<T>(parcel.rows->size(), parcel.cols->size());
    lane_.kernels<T>().copy_runs(source_, parcel.rows->to_message(), parcel.cols->to_message(),
                                 message);
    return message;
  }

  Parcel<T> parcel_from(std::pair<int, int> part) const {
    return {&rows_in_[part.first], &cols_in_[part.second]};
  }

  View<T> incoming(int rank) {
    const std::pair<int, int> part = from_.part(rank);
    if (part.first < 0) return {};
    Parcel<T> parcel = parcel_from(part);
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
  std::optional<Messages> messages_;
  bool in_place_ = false;
  Outbox* outbox_ = nullptr;
  std::vector<Parcel<T>> to_collect_;
};

/// to = from. A holder must not send a copy to each of many ranks, nor be the root of one long
/// broadcast. So those ranks first take a slice each, and then broadcast their slices.
template <Scalar T>
void move_tile(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to) {
  const GridState& grid = to.grid().state();
  const Placement source{from.grid().shape(), from.row_axis(), from.col_axis(), nullptr};
  const Placement target{grid.shape(), to.row_axis(), to.col_axis(), nullptr};
  const Over over = fan_out_direction(source, target);
  if (over == Over::nothing) return Exchange<T>(lane, Op::none, from, to).run();

  const bool by_rows = to.row_axis().processes() == 1 &&
                       (to.col_axis().processes() > 1 || from.row_axis().over() == over);
  const Axis& cut = by_rows ? from.row_axis() : from.col_axis();
  const Axis::Seat seat = grid.seat(over);
  const Index entries = to.row_axis().largest_local_size() * to.col_axis().largest_local_size();
  const bool is_long = entries >= seat.processes * ceil_div(grid.piece_size(), 256);
  const bool is_spread = cut.over() == over && 2 * cut.largest_local_size() <= cut.size();
  if (broadcast_direction(source, target) != Over::nothing && (!is_long || is_spread)) {
    return Exchange<T>(lane, Op::none, from, to).run();
  }

  // A short tile is one slice. Successive ones start on different processes, and so take turns.
  const Axis slices(cut.size(), ceil_div(cut.size(), is_long ? seat.processes : 1),
                    cut.owner(0) % seat.processes, seat);
  const Index first = slices.local_size() > 0 ? slices.global_index(0) : 0;
  const Range own{first, first + slices.local_size()};
  const MatrixRef<T> sliced(to.grid(), by_rows ? slices : to.row_axis(),
                            by_rows ? to.col_axis() : slices,
                            by_rows ? to.local().row_block(own) : to.local().col_block(own));
  move_tile(lane, from, sliced);
  Exchange<T>(lane, Op::none, sliced, to).run_in_place();
}

/// With room to align a parcel for each peer.
template <Scalar T>
Index tile_bytes(const GridState& grid) {
  return round_up(square_tile_size(grid) * Index{sizeof(T)}, 256) + 256 * Index{grid.all().size()};
}

/// Carries the tiles of a transposition, one at a time. Two take turns, so that a rank can prepare
/// a tile while the messages of the one before are on their way.
template <Scalar T>
class TileCarrier {
 public:
  TileCarrier(Lane& lane, const GridState& grid, Op op, bool by_blocks)
      : lane_{lane.queue, lane.host_accessible, lane.mpi_accessible},
        op_(op),
        by_blocks_(by_blocks) {
    const Index bytes = 3 * tile_bytes<T>(grid);
    lane_.scratch = lane.scratch.carve(bytes);
    if (!lane.host_accessible && grid.all().size() > 1) lane_.staging = lane.staging.carve(bytes);
  }

  void start(const ConstMatrixRef<T>& from, const MatrixRef<T>& to, Outbox* outbox) {
    lane_.scratch.clear();
    lane_.staging.clear();
    target_ = to.local();
    source_ = from;
    arrival_ = by_blocks_ ? to : temporary<T>(lane_, to.grid(), to.col_axis(), to.row_axis());
    exchange_.emplace(lane_, by_blocks_ ? op_ : Op::none, *source_, *arrival_).start(outbox);
  }

  void finish() {
    if (!exchange_) return;
    exchange_->finish();
    exchange_.reset();
    if (!by_blocks_) lane_.kernels<T>().copy(op_, arrival_->local(), target_, {});
  }

 private:
  Lane lane_;
  Op op_;
  /// Otherwise the blocks, being small, are put together first and transposed in one call.
  bool by_blocks_;
  View<T> target_;
  std::optional<ConstMatrixRef<T>> source_;
  std::optional<MatrixRef<T>> arrival_;
  std::optional<Exchange<T>> exchange_;
};

template <Scalar T>
void transpose_by_tiles(Lane& lane, Op op, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
                        Outboxes* outboxes) {
  const GridState& grid = to.grid().state();
  const bool by_blocks = stretch(from.row_axis(), to.col_axis()) >=
                         grid.piece_size() / 512 / stretch(from.col_axis(), to.row_axis());
  const Temporaries temporaries(lane);
  std::array<TileCarrier<T>, 2> carriers{
      {{lane, grid, op, by_blocks}, {lane, grid, op, by_blocks}}};
  Index turn = 0;
  for_each_square_tile(grid, from.row_axis(), from.col_axis(), to.col_axis(), to.row_axis(),
                       [&](Range is, Range js) {
                         Outbox* const outbox =
                             outboxes != nullptr ? &outboxes->cleared(turn) : nullptr;
                         carriers[turn % 2].start(from.block(is, js), to.block(js, is), outbox);
                         carriers[++turn % 2].finish();
                       });
  carriers[++turn % 2].finish();
  if (outboxes != nullptr) outboxes->clear();
}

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

  if (op != Op::none) return transpose_by_tiles(lane, op, from, to, nullptr);
  for_each_tile(to.grid().state(), from.row_axis(), from.col_axis(), rows, cols,
                [&](Range is, Range js) { move_tile(lane, from.block(is, js), to.block(is, js)); });
}

template <Scalar T>
void transfer_on_all_ranks(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
                           Op op) {
  GridState& grid = to.grid().state();
  const Index share = to.row_axis().largest_local_size() * to.col_axis().largest_local_size();
  if (op == Op::none || grid.all().size() == 1 || share <= square_tile_size(grid))
    return transfer(lane, from, to, op);
  transpose_by_tiles(lane, op, from, to, grid.outboxes(tile_bytes<T>(grid)));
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
  template decltype(transfer_on_all_ranks<T>) transfer_on_all_ranks<T>;                      \
  template void transfer(Lane&, const ConstMatrixRef<T>&, const MatrixRef<T>&, Op);          \
  template void transfer(Lane&, const ConstMatrixRef<T>&, const Seats&, const MatrixRef<T>&, \
                         const Seats&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

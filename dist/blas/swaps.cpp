#include <numeric>

#include "dist/blas/operations.hpp"
#include "dist/messages.hpp"
#include "dist/parcel.hpp"

namespace meshla {
namespace {

/// The rows, or columns, that this rank sends to and receives from each process, itself included.
struct Moves {
  std::vector<Selection> leaving;
  std::vector<Selection> arriving;
};

/// The net effect of some of the steps, in which each row moves at most once.
Moves plan_moves(std::span<const Index> pivots, Range steps, Direction direction,
                 const Axis& rows) {
  const std::span<const Index> batch = pivots.subspan(steps.begin, steps.size());
  std::vector<Index> touched(static_cast<std::size_t>(steps.size()));
  std::iota(touched.begin(), touched.end(), steps.begin);
  std::copy_if(batch.begin(), batch.end(), std::back_inserter(touched),
               [&](Index row) { return row >= steps.end; });
  const auto outside = touched.begin() + steps.size();
  std::sort(outside, touched.end());
  touched.erase(std::unique(outside, touched.end()), touched.end());
  const auto place = [&](Index row) {
    if (row < steps.end) return row - steps.begin;
    return std::lower_bound(touched.begin() + steps.size(), touched.end(), row) - touched.begin();
  };

  std::vector<Index> origin = touched;
  for (Index turn = 0; turn < steps.size(); ++turn) {
    const Index step = direction == Direction::forward ? turn : steps.size() - 1 - turn;
    std::swap(origin[step], origin[place(batch[step])]);
  }

  const auto processes = static_cast<std::size_t>(rows.processes());
  Moves moves{std::vector<Selection>(processes), std::vector<Selection>(processes)};
  for (std::size_t i = 0; i < touched.size(); ++i) {
    if (origin[i] == touched[i]) continue;
    const int from = rows.owner(origin[i]);
    const int to = rows.owner(touched[i]);
    if (from == rows.self()) moves.leaving[to].add(rows.local_index(origin[i]), 1);
    if (to == rows.self()) moves.arriving[from].add(rows.local_index(touched[i]), 1);
  }
  return moves;
}

template <Scalar T>
void exchange(Lane& lane, const Communicator& comm, Lines lines, const Moves& moves, View<T> a) {
  const Temporaries temporaries(lane);
  Selection whole;
  whole.add(0, lines == Lines::rows ? a.cols() : a.rows());
  const auto parcel_of = [&](const Selection& moving) {
    return lines == Lines::rows ? Parcel<T>{&moving, &whole} : Parcel<T>{&whole, &moving};
  };
  Messages messages(lane, comm);
  std::vector<Parcel<T>> arrivals;
  for (int peer = 0; peer < comm.size(); ++peer) {
    Parcel<T> out = parcel_of(moves.leaving[peer]);
    Parcel<T> in = parcel_of(moves.arriving[peer]);
    out.pack(lane, a);
    if (peer == comm.rank()) {
      in.message = out.message;
    } else {
      in.allocate(lane);
      messages.receive(in.message, peer);
      messages.send(out.message, std::span(&peer, 1));
    }
    arrivals.push_back(in);
  }
  messages.wait();
  for (const Parcel<T>& in : arrivals) in.unpack(lane, a);
}

}  // namespace

template <Scalar T>
void Operations<T>::swap(Lines lines, std::span<const Index> pivots, Direction direction,
                         Target a) {
  const bool rows = lines == Lines::rows;
  const Axis& axis = rows ? a.row_axis() : a.col_axis();
  const View<T> local = a.local();
  const Index length = rows ? local.cols() : local.rows();
  if (length == 0) return;
  const GridState& grid = a.grid().state();
  const Index count = std::ssize(pivots);
  const Index batch = ceil_div(grid.piece_size(), 2);
  const Index batches = ceil_div(count, batch);

  for (Index turn = 0; turn < batches; ++turn) {
    const Index first = batch * (direction == Direction::forward ? turn : batches - 1 - turn);
    const Range steps{first, std::min(count, first + batch)};
    if (rows && axis.has_one_owner()) {
      if (local.empty()) return;
      const Temporaries temporaries(lane_);
      Index* const uploaded = lane_.upload(pivots.subspan(first, steps.size()));
      lane_.kernels<T>().swap_rows({uploaded, steps.size(), first}, direction,
                                   local.row_block({first, local.rows()}));
      continue;
    }
    const Moves moves = plan_moves(pivots, steps, direction, axis);
    // Few enough entries that their places are still in cache when the replacements arrive.
    const Index stretch = std::max<Index>(1, batch / (rows ? 8 : 1) / steps.size());
    for_each_piece({0, length}, stretch, [&](Range some) {
      exchange(lane_, grid.along(axis.over()), lines, moves,
               rows ? local.col_block(some) : local.row_block(some));
    });
  }
}

template <Scalar T>
void Operations<T>::swap_rows(Pivots pivots, Direction direction, Target a) {
  if (a.local().cols() == 0) return;
  if (a.row_axis().processes() == 1)
    return lane_.kernels<T>().swap_rows(pivots, direction, a.local());
  std::vector<Index> rows = lane_.download(View(pivots.rows, pivots.count, 1));
  for (Index& row : rows) row -= pivots.origin;
  swap(Lines::rows, rows, direction, a);
}

#define MESHLA_INSTANTIATE(T)                                                          \
  template void Operations<T>::swap(Lines, std::span<const Index>, Direction, Target); \
  template void Operations<T>::swap_rows(Pivots, Direction, Target);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

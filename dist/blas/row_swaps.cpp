#include <numeric>

#include "dist/blas/operations.hpp"
#include "dist/messages.hpp"
#include "dist/parcel.hpp"

namespace meshla {
namespace {

/// The rows that this rank sends to and receives from each process of its column, itself included.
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
void move_rows(Lane& lane, const Communicator& column, const Moves& moves, View<T> a) {
  const Temporaries temporaries(lane);
  Selection cols;
  cols.add(0, a.cols());
  Messages messages(lane, column);
  std::vector<Parcel<T>> arrivals;
  for (int peer = 0; peer < column.size(); ++peer) {
    Parcel<T> out{&moves.leaving[peer], &cols};
    Parcel<T> in{&moves.arriving[peer], &cols};
    out.pack(lane, a);
    if (peer == column.rank()) {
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
void Operations<T>::swap_rows(std::span<const Index> pivots, Direction direction, Target a) {
  const View<T> local = a.local();
  if (local.cols() == 0) return;
  const GridState& grid = a.grid().state();
  const Index count = std::ssize(pivots);
  const Index batch = ceil_div(grid.piece_size(), 2);
  const Index batches = ceil_div(count, batch);

  for (Index turn = 0; turn < batches; ++turn) {
    const Index first = batch * (direction == Direction::forward ? turn : batches - 1 - turn);
    const Range steps{first, std::min(count, first + batch)};
    if (a.row_axis().processes() == 1) {
      const Temporaries temporaries(lane_);
      Index* const uploaded = lane_.upload(pivots.subspan(first, steps.size()));
      lane_.kernels<T>().swap_rows({uploaded, steps.size(), first}, direction,
                                   local.row_block({first, local.rows()}));
      continue;
    }
    const Moves moves = plan_moves(pivots, steps, direction, a.row_axis());
    // Narrow enough that the rows are still in cache when their replacements arrive.
    const Index width = std::max<Index>(1, batch / 8 / steps.size());
    for_each_piece({0, local.cols()}, width, [&](Range cols) {
      move_rows(lane_, grid.along(a.row_axis().over()), moves, local.col_block(cols));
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
  swap_rows(rows, direction, a);
}

#define MESHLA_INSTANTIATE(T)                                                        \
  template void Operations<T>::swap_rows(std::span<const Index>, Direction, Target); \
  template void Operations<T>::swap_rows(Pivots, Direction, Target);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

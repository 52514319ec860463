#include "dist/factor/reflectors.hpp"

#include "dist/blas/operations.hpp"
#include "dist/call.hpp"
#include "dist/messages.hpp"
#include "meshla/factor.hpp"

namespace meshla {
namespace {

/// The t of reflectors v: inverse(I + d s) d, where d holds tau on its diagonal and s is the
/// strictly upper part of v^H v. Unlike the usual recurrence, that is all Level 3.
template <Scalar T>
View<T> block_factor(Lane& lane, const ConstMatrixRef<T>& v, std::span<const T> tau) {
  Kernels<T>& kernels = lane.kernels<T>();
  const Index width = v.cols();
  const View<T> t = lane.scratch.take<T>(width, width);
  const Temporaries temporaries(lane);
  const View<T> s = lane.scratch.take<T>(width, width);
  kernels.fill(0, t, {});
  lane.queue.upload({tau.data(), 1, width, 1}, View<T>(t.data(), 1, width, width + 1));
  kernels.gemm(1, Op::adjoint, v.local(), Op::none, v.local(), 0, s, {});
  sum_over(lane, v.grid().state().along(v.row_axis().over()), s);
  kernels.trmm(Side::left, {Uplo::upper}, t, s);
  kernels.trsm(Side::left, {Uplo::upper, Op::none, Diagonal::unit}, s, t);
  return t;
}

template <Scalar T>
void set_to_identity(Lane& lane, const MatrixRef<T>& q, Range columns) {
  const MatrixRef<T> block = q.col_block(columns);
  lane.kernels<T>().fill(0, block.local(), {});
  lane.kernels<T>().fill(1, block.local(),
                         block.local_mask(Mask::diagonal().from(0, columns.begin)));
}

/// With `from_identity`, c stands for the identity. A reflector leaves the columns before its own
/// alone, so those are set only once the reflectors that they may hold have been read.
template <Scalar T>
void apply_in_blocks(Lane& lane, Index width, Side side, Op op, const ConstMatrixRef<T>& factors,
                     std::span<const T> tau, const MatrixRef<T>& c, bool from_identity) {
  const bool left = side == Side::left;
  const Index count = std::ssize(tau);
  const Axis& reflected = left ? c.row_axis() : c.col_axis();
  if (from_identity) set_to_identity(lane, c, {count, c.cols()});
  const Index blocks = c.empty() ? 0 : ceil_div(count, width);
  for (Index turn = 0; turn < blocks; ++turn) {
    const Index first = width * (left == (op == Op::none) ? blocks - 1 - turn : turn);
    const Range columns{first, std::min(count, first + width)};
    const Range rows{first, factors.rows()};
    const Temporaries temporaries(lane);
    const auto v =
        temporary<T>(lane, c.grid(), reflected.sub(rows), Axis::replicated(columns.size()));
    transfer(lane, factors.block(rows, columns), v);
    lane.kernels<T>().fill(0, v.local(), v.local_mask(Mask::strictly_upper()));
    lane.kernels<T>().fill(1, v.local(), v.local_mask(Mask::diagonal()));
    if (from_identity) set_to_identity(lane, c, columns);
    const View<T> t = block_factor(lane, v, tau.subspan(first, columns.size()));
    reflect(lane, side, op, v, t,
            left ? c.block(rows, {from_identity ? first : 0, c.cols()}) : c.col_block(rows));
  }
}

/// For a few columns, which visit each process column's reflectors instead of fetching them.
template <Scalar T>
void apply_by_visits(Lane& lane, Index width, Op op, const ConstMatrixRef<T>& factors,
                     std::span<const T> tau, const MatrixRef<T>& c) {
  const Axis homes = factors.col_axis().sub({0, std::ssize(tau)});
  std::vector<Range> blocks;
  for (Index first = 0; first < homes.size(); first = blocks.back().end) {
    blocks.push_back({first, homes.block_end(first)});
  }
  if (op == Op::none) std::reverse(blocks.begin(), blocks.end());

  const MatrixRef<T> own =
      temporary<T>(lane, c.grid(), factors.row_axis(), Axis::replicated(c.cols()));
  MatrixRef<T> visitor = c;
  for (const Range block : blocks) {
    const Axis there = homes.all_on(homes.owner(block.begin), c.cols());
    const MatrixRef<T> moved(c.grid(), own.row_axis(), there,
                             own.local().col_block({0, there.local_size()}));
    transfer(lane, visitor, moved);
    visitor = moved;
    if (there.local_size() == 0) continue;
    const Range rows{block.begin, factors.rows()};
    const ConstMatrixRef<T> v = factors.block(rows, block);
    apply_in_blocks<T>(lane, width, Side::left, op,
                       {c.grid(), v.row_axis(), Axis::replicated(block.size()), v.local()},
                       tau.subspan(block.begin, block.size()), own.row_block(rows), false);
  }
  transfer(lane, visitor, c);
}

template <Scalar T>
void apply_reflectors(Side side, Op op, const ConstMatrixRef<T>& factors, std::span<const T> tau,
                      const MatrixRef<T>& c, bool from_identity) {
  const bool left = side == Side::left;
  const Tuning& tuning = c.grid().tuning();
  // Making t costs as much as applying the block to half as many vectors as it is wide.
  const Index width = std::min({round_up((left ? c.cols() : c.rows()) / 2 + 1, 8),
                                tuning.qr_panel(std::ssize(tau)), tuning.widest_panel});
  const Axis& homes = factors.col_axis();
  const bool visits = left && !from_identity && homes.processes() > 1 && !tau.empty() &&
                      !c.empty() && c.col_axis().has_one_owner() && 2 * c.cols() <= homes.block() &&
                      c.cols() <= tuning.widest_panel;
  const Axis& reflected = visits ? factors.row_axis() : left ? c.row_axis() : c.col_axis();
  const Index held = width + (visits ? c.cols() : 0);
  const Call call(c.grid(), reflected.largest_local_size() * held * Index{sizeof(T)});
  if (visits) {
    apply_by_visits(call.lane(), width, op, factors, tau, c);
  } else {
    apply_in_blocks(call.lane(), width, side, op, factors, tau, c, from_identity);
  }
  call.finish();
}

template <Scalar T>
void require_reflectors(const ConstMatrixRef<T>& factors, std::span<const T> tau) {
  require(std::ssize(tau) <= std::min(factors.rows(), factors.cols()),
          "a {} x {} matrix cannot hold {} reflectors", factors.rows(), factors.cols(), tau.size());
}

}  // namespace

template <Scalar T>
void reflect(Lane& lane, Side side, Op op, const ConstMatrixRef<T>& v, Input<T> t,
             const MatrixRef<T>& c) {
  const bool left = side == Side::left;
  const GridState& grid = c.grid().state();
  const View<T> local = c.local();
  Operations<T> operations(lane);
  for_each_piece({0, left ? local.cols() : local.rows()}, grid.piece_size() / v.cols(),
                 [&](Range some) {
                   const Temporaries temporaries(lane);
                   const View<T> part = left ? local.col_block(some) : local.row_block(some);
                   const View<T> w = left ? lane.scratch.take<T>(v.cols(), some.size())
                                          : lane.scratch.take<T>(some.size(), v.cols());
                   if (left)
                     operations.local_gemm(1, Op::adjoint, v.local(), Op::none, part, 0, w, {});
                   if (!left)
                     operations.local_gemm(1, Op::none, part, Op::none, v.local(), 0, w, {});
                   sum_over(lane, grid.along(v.row_axis().over()), w);
                   lane.kernels<T>().trmm(side, {Uplo::upper, op}, t, w);
                   if (left)
                     operations.local_gemm(-1, Op::none, v.local(), Op::none, w, 1, part, {});
                   if (!left)
                     operations.local_gemm(-1, Op::none, w, Op::adjoint, v.local(), 1, part, {});
                 });
}

template <Scalar T>
void apply_q(Side side, Op op, const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau,
             const MatrixRef<T>& c) {
  require_one_grid(factors, c);
  require_reflectors(factors, tau);
  require_fit(factors.rows(), side, c);
  require(!Complex<T> || op != Op::transpose, "a complex Q is applied as itself or as its adjoint");
  apply_reflectors(side, op, factors, tau, c, false);
}

template <Scalar T>
void form_q(const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau,
            const MatrixRef<T>& q) {
  require_one_grid(factors, q);
  require_reflectors(factors, tau);
  require(q.rows() == factors.rows() && q.cols() <= q.rows(),
          "a {} x {} matrix cannot hold columns of a Q of order {}", q.rows(), q.cols(),
          factors.rows());
  apply_reflectors(Side::left, Op::none, factors, tau.first(std::min(std::ssize(tau), q.cols())), q,
                   true);
}

#define MESHLA_INSTANTIATE(T)               \
  template decltype(reflect<T>) reflect<T>; \
  template decltype(apply_q<T>) apply_q<T>; \
  template decltype(form_q<T>) form_q<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

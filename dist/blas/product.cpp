#include "dist/blas/operations.hpp"
#include "dist/messages.hpp"

namespace meshla {
namespace {

template <Scalar T>
const Axis& op_row_axis(Op op, const ConstMatrixRef<T>& a) {
  return op == Op::none ? a.row_axis() : a.col_axis();
}

template <Scalar T>
const Axis& op_col_axis(Op op, const ConstMatrixRef<T>& a) {
  return op == Op::none ? a.col_axis() : a.row_axis();
}

/// A block of op(a), once op(a) is on the given axes. It is stored as `a` is.
template <Scalar T>
ConstMatrixRef<T> fetch(Lane& lane, Op op, const ConstMatrixRef<T>& a, Range rows, Range cols,
                        const Axis& row_axis, const Axis& col_axis) {
  const bool plain = op == Op::none;
  return aligned(lane, op_block(op, a, rows, cols), plain ? row_axis.sub(rows) : col_axis.sub(cols),
                 plain ? col_axis.sub(cols) : row_axis.sub(rows));
}

/// Where the terms a(i, k) b(k, j) are computed. Two of the axes are those of the operand that
/// stays in place; the third is replicated, and taken in slices.
struct Plan {
  Axis i;
  Axis j;
  Axis k;
  Index i_step;
  Index j_step;
  Index k_step;
};

template <Scalar T>
Plan plan_product(Op op_a, const ConstMatrixRef<T>& a, Op op_b, const ConstMatrixRef<T>& b,
                  const ConstMatrixRef<T>& c) {
  const Index m = c.rows();
  const Index n = c.cols();
  const Index k = op_cols(op_a, a);
  const GridState& grid = c.grid().state();
  const Index slice = std::min({m, n, k, grid.tuning().widest_panel});
  const auto window = [&](const Axis& axis, Index depth) {
    return axis.window(grid.piece_size() / depth);
  };

  // The largest operand stays. Moving c costs double, since its pieces have to be summed.
  if (2 * n < k && n <= m) {
    const Axis& i = op_row_axis(op_a, a);
    const Axis& inner = op_col_axis(op_a, a);
    return {i, Axis::replicated(n), inner, window(i, slice), slice, window(inner, slice)};
  }
  if (2 * m < k) {
    const Axis& inner = op_row_axis(op_b, b);
    const Axis& j = op_col_axis(op_b, b);
    return {Axis::replicated(m), j, inner, slice, window(j, slice), window(inner, slice)};
  }
  const Index depth = std::min(k, grid.tuning().widest_panel);
  return {c.row_axis(),
          c.col_axis(),
          Axis::replicated(k),
          window(c.row_axis(), depth),
          window(c.col_axis(), depth),
          depth};
}

bool misses(const Mask& mask, Range rows, Range cols) {
  const Mask block = mask.from(rows.begin, cols.begin);
  return block.rows_in_column(cols.size() - 1, rows.size()).end <=
         block.rows_in_column(0, rows.size()).begin;
}

}  // namespace

template <Scalar T>
void Operations<T>::add(T alpha, Source x, T beta, Target y, const Mask& mask) {
  for_each_tile(y.grid().state(), x.row_axis(), x.col_axis(), y.row_axis(), y.col_axis(),
                [&](Range rows, Range cols) {
                  const Temporaries temporaries(lane_);
                  const MatrixRef<T> target = y.block(rows, cols);
                  const auto source =
                      aligned(lane_, x.block(rows, cols), target.row_axis(), target.col_axis());
                  lane_.kernels<T>().add(alpha, source.local(), beta, target.local(),
                                         target.local_mask(mask.from(rows.begin, cols.begin)));
                });
}

template <Scalar T>
void Operations<T>::gemm(T alpha, Op op_a, Source a, Op op_b, Source b, T beta, Target c,
                         const Mask& mask) {
  if (c.empty()) return;
  const Index depth = op_cols(op_a, a);
  if (alpha == T(0) || depth == 0) {
    return lane_.kernels<T>().add(0, c.local(), beta, c.local(), c.local_mask(mask));
  }
  if (held_together(a, b, c)) {
    if (c.local().empty()) return;
    return lane_.kernels<T>().gemm(alpha, op_a, a.local(), op_b, b.local(), beta, c.local(), mask);
  }

  const Plan plan = plan_product(op_a, a, op_b, b, c);
  const auto tile = [&](Range is, Range js) {
    const Temporaries for_tile(lane_);
    const MatrixRef<T> target = c.block(is, js);
    const Mask target_mask = mask.from(is.begin, js.begin);
    const bool in_place = plan.k.processes() == 1 && plan.i.aligned_with(c.row_axis()) &&
                          plan.j.aligned_with(c.col_axis());
    const MatrixRef<T> sum =
        in_place ? target : temporary<T>(lane_, c.grid(), plan.i.sub(is), plan.j.sub(js));
    for_each_piece({0, depth}, plan.k_step, [&](Range ks) {
      const Temporaries for_slice(lane_);
      const ConstMatrixRef<T> left = fetch(lane_, op_a, a, is, ks, plan.i, plan.k);
      // In a rank-k update, the left slice has brought the right one half of the way.
      const bool within_left =
          &a == &b && (op_a == Op::none) != (op_b == Op::none) && intersect(is, js) == js;
      const ConstMatrixRef<T> right =
          within_left
              ? fetch(lane_, op_b, left, {0, ks.size()}, {js.begin - is.begin, js.end - is.begin},
                      plan.k.sub(ks), plan.j.sub({is.begin, js.end}))
              : fetch(lane_, op_b, b, ks, js, plan.k, plan.j);
      const T old = ks.begin > 0 ? T(1) : in_place ? beta : T(0);
      local_gemm(alpha, op_a, left.local(), op_b, right.local(), old, sum.local(),
                 in_place ? target.local_mask(target_mask) : Mask{});
    });
    if (in_place) return;
    sum_over(lane_, c.grid().state().along(plan.k.over()), sum.local());
    add(1, sum, beta, target, target_mask);
  };
  for_each_piece({0, c.cols()}, plan.j_step, [&](Range js) {
    for_each_piece({0, c.rows()}, plan.i_step, [&](Range is) {
      if (!misses(mask, is, js)) tile(is, js);
    });
  });
}

template <Scalar T>
void Operations<T>::local_gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta,
                               View<T> c, const Mask& mask) {
  if (c.empty()) return;
  // Cutting the longer side repeats the least packing. A chunk is a few milliseconds of work. Its
  // shape can decide the order of a kernel's sums, so it must not depend on when a message arrives.
  const Range all{0, op_cols(op_a, a)};
  const bool by_rows = op_a == Op::none || c.rows() > c.cols();
  const Index length = by_rows ? c.rows() : c.cols();
  const Index work_per_line = std::max<Index>(1, all.size() * (by_rows ? c.cols() : c.rows()));
  const Index chunks =
      lane_.background == nullptr
          ? 1
          : ceil_div(length, std::max<Index>(960, (Index{1} << 25) / work_per_line));

  for_each_piece({0, length}, round_up(ceil_div(length, chunks), 48), [&](Range part) {
    if (lane_.background != nullptr) lane_.background->test();
    const Range rows = by_rows ? part : Range{0, c.rows()};
    const Range cols = by_rows ? Range{0, c.cols()} : part;
    lane_.kernels<T>().gemm(alpha, op_a, op_block(op_a, a, rows, all), op_b,
                            op_block(op_b, b, all, cols), beta, c.block(rows, cols),
                            mask.from(rows.begin, cols.begin));
  });
}

#define MESHLA_INSTANTIATE(T)                                                                  \
  template void Operations<T>::add(T, Source, T, Target, const Mask&);                         \
  template void Operations<T>::gemm(T, Op, Source, Op, Source, T, Target, const Mask&);        \
  template void Operations<T>::local_gemm(T, Op, View<const T>, Op, View<const T>, T, View<T>, \
                                          const Mask&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#pragma once

#include "meshla/kernels.hpp"

// The recursive algorithms, for local and distributed views alike. Each halves its matrix until a
// leaf is left, so that most of the work is in products, on blocks that fit each level of cache.
// `ops` has the members of Kernels<T> that an algorithm calls, for the kind of view in use.
namespace meshla::recursive {

/// Where the recursion stops, and what takes over there.
template <class Kernel>
struct Leaf {
  Index width;
  Kernel run;
};

template <class Kernel>
Leaf(Index, Kernel) -> Leaf<Kernel>;

struct Halves {
  Range head;
  Range tail;
};

/// Cuts at a multiple of the leaf, so that only the last leaf is narrow.
constexpr Halves halve(Index size, Index leaf_width) {
  const Index cut = round_up(size / 2, leaf_width);
  return {{0, cut}, {cut, size}};
}

enum class Triangular { solve, multiply };

/// trsm or trmm. `leaf.run(a, b)` does the same to a diagonal block.
template <Scalar T, class Ops, class ConstMatrix, class Matrix, class Kernel>
void triangular(Ops& ops, const Leaf<Kernel>& leaf, Triangular task, Side side, Triangle triangle,
                const ConstMatrix& a, const Matrix& b) {
  if (b.empty()) return;
  if (a.rows() <= leaf.width) return leaf.run(a, b);

  // The `target` part of the result depends on the `source` part of b, and not the reverse.
  const bool left = side == Side::left;
  const Halves halves = halve(a.rows(), leaf.width);
  const bool head_first = left == triangle.acts_as_lower();
  const Range source = head_first ? halves.head : halves.tail;
  const Range target = head_first ? halves.tail : halves.head;

  const auto part = [&](Range r) { return left ? b.row_block(r) : b.col_block(r); };
  const auto recurse = [&](Range r) {
    triangular<T>(ops, leaf, task, side, triangle, a.block(r, r), part(r));
  };
  const bool solve = task == Triangular::solve;
  const T sign = solve ? T(-1) : T(1);
  const Op op = triangle.op;

  recurse(solve ? source : target);
  if (left) {
    ops.gemm(sign, op, op_block(op, a, target, source), Op::none, part(source), 1, part(target),
             {});
  } else {
    ops.gemm(sign, Op::none, part(source), op, op_block(op, a, source, target), 1, part(target),
             {});
  }
  recurse(solve ? target : source);
}

/// `leaf.run(a, pivots, breakdown)` factors a narrow block with at least as many rows as columns.
template <Scalar T, class Ops, class Matrix, class Kernel>
void lu(Ops& ops, const Leaf<Kernel>& leaf, Pivoting pivoting, const Matrix& a, Pivots pivots,
        Breakdown breakdown) {
  if (a.empty()) return;
  const bool wide = a.cols() > a.rows();
  if (!wide && a.cols() <= leaf.width) return leaf.run(a, pivots, breakdown);

  const Range head = wide ? Range{0, a.rows()} : halve(a.cols(), leaf.width).head;
  const Range right{head.end, a.cols()};
  const Range below{head.end, a.rows()};
  const Pivots head_pivots = pivots.sub(head);
  const Pivots tail_pivots = pivots.sub({head.end, pivots.count});
  const auto swap_rows = [&](Pivots steps, const Matrix& block) {
    if (pivoting == Pivoting::partial) ops.swap_rows(steps, Direction::forward, block);
  };

  lu<T>(ops, leaf, pivoting, a.col_block(head), head_pivots, breakdown);
  swap_rows(head_pivots, a.col_block(right));
  ops.trsm(Side::left, {Uplo::lower, Op::none, Diagonal::unit}, a.block(head, head),
           a.block(head, right));
  if (wide) return;
  ops.gemm(-1, Op::none, a.block(below, head), Op::none, a.block(head, right), 1,
           a.block(below, right), {});
  lu<T>(ops, leaf, pivoting, a.block(below, right), tail_pivots, breakdown.from(head.end));
  swap_rows(tail_pivots, a.block(below, head));
}

/// `leaf.run(a, breakdown)` factors a diagonal block.
template <Scalar T, class Kernel>
void cholesky(Kernels<T>& ops, const Leaf<Kernel>& leaf, Uplo uplo, View<T> a,
              Breakdown breakdown) {
  if (a.empty()) return;
  if (a.rows() <= leaf.width) return leaf.run(a, breakdown);

  const auto [head, tail] = halve(a.rows(), leaf.width);
  const bool lower = uplo == Uplo::lower;
  const View<T> coupling = lower ? a.block(tail, head) : a.block(head, tail);

  cholesky(ops, leaf, uplo, a.block(head, head), breakdown);
  ops.trsm(lower ? Side::right : Side::left, {uplo, Op::adjoint}, a.block(head, head), coupling);
  ops.gemm(-1, lower ? Op::none : Op::adjoint, coupling, lower ? Op::adjoint : Op::none, coupling,
           1, a.block(tail, tail), Mask::triangle(uplo));
  cholesky(ops, leaf, uplo, a.block(tail, tail), breakdown.from(tail.begin));
}

/// Elmroth and Gustavson's QR. `leaf.run(v, r, t)` does as Kernels::qr for a narrow panel. The
/// blocks of r and t that are not yet due serve as workspace.
template <Scalar T, class Kernel>
void qr(Kernels<T>& ops, const Leaf<Kernel>& leaf, View<T> v, View<T> r, View<T> t) {
  if (v.empty()) return;
  if (v.cols() <= leaf.width) return leaf.run(v, r, t);

  const auto [head, tail] = halve(v.cols(), leaf.width);
  const Range below{head.end, v.rows()};
  const View<T> t11 = t.block(head, head);
  const View<T> t12 = t.block(head, tail);
  const View<T> t21 = t.block(tail, head);
  const View<T> t22 = t.block(tail, tail);
  const View<T> r12 = r.block(head, tail);
  const View<T> r21 = r.block(tail, head);

  qr(ops, leaf, v.col_block(head), r.block(head, head), t11);

  // The right half becomes (I - v1 t11^H v1^H) times itself, and its top rows move to r.
  ops.gemm(1, Op::adjoint, v.col_block(head), Op::none, v.col_block(tail), 0, r12, {});
  ops.gemm(1, Op::adjoint, t11, Op::none, r12, 0, t12, {});
  ops.gemm(-1, Op::none, v.col_block(head), Op::none, t12, 1, v.col_block(tail), {});
  ops.copy(Op::none, v.block(head, tail), r12, {});
  ops.fill(0, v.block(head, tail), {});

  qr(ops, leaf, v.block(below, tail), r.block(tail, tail), t22);

  // t12 = -t11 (v1^H v2) t22
  ops.gemm(1, Op::adjoint, v.block(below, tail), Op::none, v.block(below, head), 0, t21, {});
  ops.gemm(1, Op::adjoint, t22, Op::none, t21, 0, r21, {});
  ops.gemm(-1, Op::none, t11, Op::adjoint, r21, 0, t12, {});
  ops.fill(0, t21, {});
  ops.fill(0, r21, {});
}

}  // namespace meshla::recursive

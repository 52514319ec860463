#include "dist/blas/operations.hpp"
#include "dist/call.hpp"
#include "dist/diagonal.hpp"
#include "meshla/factor.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

/// A triangle cut in two: at a block's edge if it has several, so that the halves need few
/// messages.
template <Scalar T>
struct Split {
  MatrixRef<T> head;
  MatrixRef<T> coupling;
  MatrixRef<T> tail;

  Split(Uplo uplo, const MatrixRef<T>& a, recursive::Halves halves)
      : head(a.block(halves.head, halves.head)),
        coupling(uplo == Uplo::lower ? a.block(halves.tail, halves.head)
                                     : a.block(halves.head, halves.tail)),
        tail(a.block(halves.tail, halves.tail)) {}

  /// Nothing if `a` is small enough for a leaf.
  static std::optional<Split> of(Uplo uplo, const MatrixRef<T>& a) {
    const Tuning& tuning = a.grid().tuning();
    const Index leaf =
        std::min(tuning.keep_distributed ? 2 : tuning.gathered_leaf, tuning.widest_panel);
    const Index block = std::min(a.row_axis().block(), a.col_axis().block());
    if (a.rows() <= leaf) return std::nullopt;
    return Split(uplo, a, recursive::halve(a.rows(), a.rows() > block ? block : leaf));
  }
};

/// Runs change(triangle, spare), where spare is as large and all zeros, on the first rank of `a`.
template <Scalar T, class Change>
void on_one_rank(Lane& lane, const MatrixRef<T>& a, Change change) {
  const Temporaries temporaries(lane);
  change_aligned(lane, a, at_start_of(a.row_axis(), a.rows()), at_start_of(a.col_axis(), a.cols()),
                 [&](View<T> whole) {
                   if (whole.empty()) return;
                   const View<T> spare = lane.scratch.take<T>(whole.rows(), whole.cols());
                   lane.kernels<T>().fill(0, spare, {});
                   change(whole, spare);
                 });
}

template <Scalar T>
void invert(Lane& lane, Triangle triangle, const MatrixRef<T>& a) {
  const bool lower = triangle.uplo == Uplo::lower;
  Kernels<T>& kernels = lane.kernels<T>();
  const auto split = Split<T>::of(triangle.uplo, a);
  if (!split) {
    const Mask strictly = lower ? Mask::strictly_lower() : Mask::strictly_upper();
    return on_one_rank(lane, a, [&](View<T> whole, View<T> inverse) {
      kernels.fill(1, inverse, Mask::diagonal());
      kernels.trsm(Side::right, triangle, whole, inverse);
      kernels.copy(Op::none, inverse, whole,
                   triangle.diagonal == Diagonal::unit ? strictly : Mask::triangle(triangle.uplo));
    });
  }
  // Multiplying by the inverse on the left and solving on the right keeps the left residual small.
  Operations<T> operations(lane);
  const MatrixRef<T>& on_left = lower ? split->tail : split->head;
  const MatrixRef<T>& on_right = lower ? split->head : split->tail;
  invert(lane, triangle, on_left);
  operations.trmm(Side::left, triangle, on_left, split->coupling);
  operations.trsm(Side::right, triangle, on_right, split->coupling);
  kernels.add(0, split->coupling.local(), -1, split->coupling.local(), {});
  invert(lane, triangle, on_right);
}

/// Turns a triangle L into that triangle of L^H L, or U into U U^H.
template <Scalar T>
void multiply_with_adjoint(Lane& lane, Uplo uplo, const MatrixRef<T>& a) {
  const bool lower = uplo == Uplo::lower;
  const Op first = lower ? Op::adjoint : Op::none;
  const Op second = lower ? Op::none : Op::adjoint;
  const Mask triangle = Mask::triangle(uplo);
  const auto split = Split<T>::of(uplo, a);
  if (!split) {
    return on_one_rank(lane, a, [&](View<T> whole, View<T> factor) {
      lane.kernels<T>().copy(Op::none, whole, factor, triangle);
      lane.kernels<T>().gemm(1, first, factor, second, factor, 0, whole, triangle);
    });
  }
  Operations<T> operations(lane);
  multiply_with_adjoint(lane, uplo, split->head);
  operations.gemm(1, first, split->coupling, second, split->coupling, 1, split->head, triangle);
  operations.trmm(lower ? Side::left : Side::right, {uplo, Op::adjoint}, split->tail,
                  split->coupling);
  multiply_with_adjoint(lane, uplo, split->tail);
}

/// Solves x L = inverse(U) from the last columns to the first. Each panel of L moves out before x
/// takes its place.
template <Scalar T>
void solve_with_own_l(Lane& lane, const MatrixRef<T>& a, Index width) {
  const Index n = a.rows();
  Operations<T> operations(lane);
  for (Index first = (n - 1) / width * width; first >= 0; first -= width) {
    const Range columns{first, std::min(n, first + width)};
    const Range top{0, columns.size()};
    const Temporaries temporaries(lane);
    const MatrixRef<T> home = a.block({first, n}, columns);
    const auto l =
        temporary<T>(lane, a.grid(), a.col_axis().sub({first, n}), Axis::replicated(top.end));
    transfer(lane, home, l);
    lane.kernels<T>().fill(0, home.local(), home.local_mask(Mask::strictly_lower()));
    operations.gemm(-1, Op::none, a.col_block({columns.end, n}), Op::none,
                    l.row_block({top.end, l.rows()}), 1, a.col_block(columns), {});
    operations.trsm(Side::right, {Uplo::lower, Op::none, Diagonal::unit}, l.row_block(top),
                    a.col_block(columns));
  }
}

}  // namespace

template <Scalar T>
std::optional<Index> first_zero_on_diagonal(const ConstMatrixRef<T>& a) {
  Index first = a.cols();
  for_each_own_diagonal_entry(
      a, [&](Index i, T entry) { first = entry == T(0) ? std::min(first, i) : first; });
  first = a.grid().state().all().all_reduced(Reduce::min, first);
  return first == a.cols() ? std::nullopt : std::optional(first);
}

template <Scalar T>
std::optional<Index> invert_triangular(Uplo uplo, Diagonal diagonal, const MatrixRef<T>& a) {
  require_square(a, "an inverse");
  if (diagonal == Diagonal::stored) {
    if (const auto zero = first_zero_on_diagonal(a)) return zero;
  }
  const Call call(a.grid());
  invert(call.lane(), {uplo, Op::none, diagonal}, a);
  call.finish();
  return std::nullopt;
}

template <Scalar T>
std::optional<Index> invert_lu(const MatrixRef<T>& factors, std::span<const Index> pivots) {
  require_pivots(pivots, factors.rows());
  const Tuning& tuning = factors.grid().tuning();
  const Index block = factors.col_axis().block();
  const Index width =
      std::min(tuning.keep_distributed ? block : round_up(tuning.block(factors.rows()), block),
               tuning.widest_panel);
  // Reserved first, so that a refusal leaves the factors whole.
  const Index workspace = factors.col_axis().largest_local_size() * width * Index{sizeof(T)};
  factors.grid().state().reserve(workspace);
  if (const auto zero = invert_triangular(Uplo::upper, Diagonal::stored, factors)) return zero;

  const Call call(factors.grid(), workspace);
  if (!factors.empty()) solve_with_own_l(call.lane(), factors, width);
  Operations<T>(call.lane()).swap(Lines::cols, pivots, Direction::backward, factors);
  call.finish();
  return std::nullopt;
}

template <Scalar T>
std::optional<Index> invert_cholesky(Uplo uplo, const MatrixRef<T>& factor) {
  if (const auto zero = invert_triangular(uplo, Diagonal::stored, factor)) return zero;
  const Call call(factor.grid());
  multiply_with_adjoint(call.lane(), uplo, factor);
  call.lane().kernels<T>().map(Entrywise::real_part, factor.local(), factor.local(),
                               factor.local_mask(Mask::diagonal()));
  call.finish();
  return std::nullopt;
}

#define MESHLA_INSTANTIATE(T)                                             \
  template decltype(first_zero_on_diagonal<T>) first_zero_on_diagonal<T>; \
  template decltype(invert_triangular<T>) invert_triangular<T>;           \
  template decltype(invert_lu<T>) invert_lu<T>;                           \
  template decltype(invert_cholesky<T>) invert_cholesky<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

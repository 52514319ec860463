#include "dist/blas/operations.hpp"
#include "dist/diagonal.hpp"
#include "dist/factor/schedule.hpp"
#include "meshla/factor.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

using Reach = Course::Reach;

template <Scalar T>
std::vector<Step> steps_over(const MatrixRef<T>& a, Index order) {
  const Tuning& tuning = a.grid().tuning();
  Index width = tuning.block(order);
  if (!a.row_axis().has_one_owner()) {
    // A step's rows cost the fewest messages if they are within one block.
    const Index least = std::max(width, tuning.least_shared_panel);
    const Index block = a.row_axis().block();
    width = 2 * block <= least ? least / block * block
                               : ceil_div(block, std::max<Index>(block / least, 1));
  }
  return plan_steps(tuning, a.col_axis(), a.cols(), width);
}

/// An axis that gives all of `size` indices to each process that has some of `rows`.
Axis for_holders_of(const Axis& rows, Index size) {
  return rows.has_one_owner() ? at_start_of(rows, size) : Axis::replicated(size);
}

template <Scalar T>
StepPlan<T> plan_inverse(Uplo uplo, const MatrixRef<T>& a) {
  const Course course = uplo == Uplo::upper ? Course{Direction::forward, Reach::diagonal_up}
                                            : Course{Direction::backward, Reach::diagonal_down};
  return {"inverse", a, Op::none, steps_over(a, a.rows()), 0, course};
}

/// Solves X A = I in place, which keeps the left residual small, as LAPACK does. A step finishes
/// its columns of X, and trades its rows of A for what they take from the later columns.
template <Scalar T>
void invert(const StepPlan<T>& plan, Triangle triangle) {
  const bool lower = triangle.uplo == Uplo::lower;
  const Mask strictly = lower ? Mask::strictly_lower() : Mask::strictly_upper();
  const Mask written =
      triangle.diagonal == Diagonal::unit ? strictly : Mask::triangle(triangle.uplo);
  // The diagonal block and the rest, of a matrix that has the rows of a panel.
  const auto split = [&](const MatrixRef<T>& a, Index width) {
    const Index cut = lower ? width : a.rows() - width;
    const MatrixRef<T> top = a.row_block({0, cut});
    const MatrixRef<T> bottom = a.row_block({cut, a.rows()});
    return lower ? std::pair(top, bottom) : std::pair(bottom, top);
  };

  const auto finish_columns = [&](Lane& lane, const Panel<T>& x) {
    Kernels<T>& kernels = lane.kernels<T>();
    const Axis& width = x.entries().col_axis();
    const auto parts = split(x.entries(), x.width());
    const Axis workers = for_holders_of(x.entries().row_axis(), x.width());
    change_aligned(lane, parts.first, workers, width, [&](View<T> diagonal) {
      if (diagonal.empty()) return;
      kernels.trsm(Side::right, triangle, diagonal, parts.second.local());
      const View<T> inverse = lane.scratch.take<T>(x.width(), x.width());
      kernels.fill(0, inverse, {});
      kernels.fill(1, inverse, Mask::diagonal());
      kernels.trsm(Side::right, triangle, diagonal, inverse);
      kernels.copy(Op::none, inverse, diagonal, written);
    });
  };
  const auto update = [&](Lane& lane, const Panel<T>& x, Range columns) {
    const Axis& width = x.entries().col_axis();
    const auto parts = split(x.entries(), x.width());
    const auto targets =
        split(plan.a.block(plan.course.rows_of(x.range(), plan.a.rows()), columns), x.width());
    const MatrixRef<T>& traded = targets.first;
    const View<T> rows =
        aligned(lane, traded, for_holders_of(x.entries().row_axis(), x.width()), traded.col_axis())
            .local();
    const Axis workers = for_holders_of(traded.row_axis(), x.width());
    const View<T> diagonal = aligned(lane, parts.first, workers, width).local();
    Operations<T>(lane).local_gemm(-1, Op::none, parts.second.local(), Op::none, rows, 1,
                                   targets.second.local(), {});

    const bool in_place = traded.row_axis().has_one_owner();
    const View<T> product = in_place ? traded.local() : rows;
    if (product.empty()) return;
    lane.kernels<T>().add(0, product, -1, product, {});
    lane.kernels<T>().trmm(Side::left, triangle, diagonal, product);
    if (!in_place) transfer(lane, {traded.grid(), workers, traded.col_axis(), product}, traded);
  };
  run_with_lookahead<T>(plan, {.factor = finish_columns, .update = update});
}

/// Turns a triangle L into that triangle of L^H L, or U into U U^H.
template <Scalar T>
void multiply_with_adjoint(Lane& lane, Uplo uplo, const MatrixRef<T>& a, Index leaf) {
  const bool lower = uplo == Uplo::lower;
  const Op first = lower ? Op::adjoint : Op::none;
  const Op second = lower ? Op::none : Op::adjoint;
  const Mask triangle = Mask::triangle(uplo);
  if (a.rows() <= leaf) {
    const Temporaries temporaries(lane);
    change_aligned(lane, a, at_start_of(a.row_axis(), a.rows()),
                   at_start_of(a.col_axis(), a.cols()), [&](View<T> whole) {
                     if (whole.empty()) return;
                     const View<T> factor = lane.scratch.take<T>(whole.rows(), whole.cols());
                     lane.kernels<T>().fill(0, factor, {});
                     lane.kernels<T>().copy(Op::none, whole, factor, triangle);
                     lane.kernels<T>().gemm(1, first, factor, second, factor, 0, whole, triangle);
                   });
    return;
  }
  // At a block's edge if there are several, so that the halves need few messages.
  const Index block = std::min(a.row_axis().block(), a.col_axis().block());
  const auto [head, tail] = recursive::halve(a.rows(), a.rows() > block ? block : leaf);
  const MatrixRef<T> coupling = lower ? a.block(tail, head) : a.block(head, tail);
  Operations<T> operations(lane);
  multiply_with_adjoint(lane, uplo, a.block(head, head), leaf);
  operations.gemm(1, first, coupling, second, coupling, 1, a.block(head, head), triangle);
  operations.trmm(lower ? Side::left : Side::right, {uplo, Op::adjoint}, a.block(tail, tail),
                  coupling);
  multiply_with_adjoint(lane, uplo, a.block(tail, tail), leaf);
}

/// Solves X L = inverse(U), where both of those lie in `a`, from the last columns to the first.
/// Each slab of L moves out before X takes its place.
template <Scalar T>
class SolveWithOwnL {
 public:
  explicit SolveWithOwnL(const MatrixRef<T>& a) : a_(a) {
    const GridState& grid = a.grid().state();
    const Index height = std::max<Index>(a.row_axis().largest_local_size(), 1);
    const Index local_width =
        std::max(std::min(grid.tuning().block(a.rows()), grid.tuning().widest_panel),
                 2 * grid.piece_size() / height);
    for_each_piece({0, a.cols()}, a.col_axis().window(local_width), [&](Range columns) {
      const MatrixRef<T> slab = a.col_block(columns);
      const StepPlan<T> plan{"inverse", slab,
                             Op::none,  steps_over(slab, a.rows()),
                             1,         {Direction::backward, Reach::all_rows}};
      const Index copy = height * slab.col_axis().largest_local_size() * Index{sizeof(T)};
      workspace_ = std::max(workspace_, plan.workspace() + copy);
      slabs_.emplace_back(columns, plan);
    });
  }

  Index workspace() const { return workspace_; }

  void run(Lane& lane) const {
    const Index n = a_.rows();
    for (auto slab = slabs_.rbegin(); slab != slabs_.rend(); ++slab) {
      const Range columns = slab->first;
      const Temporaries temporaries(lane);
      const MatrixRef<T> home = a_.block({columns.begin, n}, columns);
      const auto l = temporary<T>(lane, a_.grid(), home.row_axis(), home.col_axis());
      transfer(lane, home, l);
      lane.kernels<T>().fill(0, home.local(), home.local_mask(Mask::strictly_lower()));
      Operations<T>(lane).gemm(-1, Op::none, a_.col_block({columns.end, n}), Op::none,
                               l.row_block({columns.size(), l.rows()}), 1, a_.col_block(columns),
                               {});
      solve_within(slab->second, l);
    }
  }

 private:
  static void solve_within(const StepPlan<T>& plan, const MatrixRef<T>& l) {
    const auto workers = [&](const Panel<T>& x) {
      return for_holders_of(plan.a.row_axis(), x.width());
    };
    const auto fetch_diagonal = [&](Lane& lane, const Panel<T>& x, const Step& step) {
      const Axis there = l.col_axis().all_on(step.owner, x.width());
      const View<T> room = x.extra(0).block({0, workers(x).local_size()}, {0, there.local_size()});
      transfer(lane, l.block(x.range(), x.range()), {l.grid(), workers(x), there, room});
    };
    const auto finish_columns = [&](Lane& lane, const Panel<T>& x) {
      lane.kernels<T>().trsm(Side::right, {Uplo::lower, Op::none, Diagonal::unit}, x.extra(0),
                             x.entries().local());
    };
    const auto update = [&](Lane& lane, const Panel<T>& x, Range columns) {
      const MatrixRef<T> target = plan.a.col_block(columns);
      const View<T> rows =
          aligned(lane, l.block(x.range(), columns), workers(x), target.col_axis()).local();
      Operations<T>(lane).local_gemm(-1, Op::none, x.entries().local(), Op::none, rows, 1,
                                     target.local(), {});
    };
    run_with_lookahead<T>(plan,
                          {.collect = fetch_diagonal, .factor = finish_columns, .update = update});
  }

  MatrixRef<T> a_;
  std::vector<std::pair<Range, StepPlan<T>>> slabs_;
  Index workspace_ = 0;
};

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
  const StepPlan<T> plan = plan_inverse(uplo, a);
  const Call call(a.grid(), plan.workspace());
  invert(plan, {uplo, Op::none, diagonal});
  call.finish();
  return std::nullopt;
}

template <Scalar T>
std::optional<Index> invert_lu(const MatrixRef<T>& factors, std::span<const Index> pivots) {
  require_pivots(pivots, factors.rows());
  require_square(factors, "an inverse");
  // Reserved first, so that a refusal leaves the factors whole.
  const SolveWithOwnL<T> solve(factors);
  factors.grid().state().reserve(solve.workspace());
  if (const auto zero = invert_triangular(Uplo::upper, Diagonal::stored, factors)) return zero;

  const Call call(factors.grid(), solve.workspace());
  solve.run(call.lane());
  Operations<T>(call.lane()).swap(Lines::cols, pivots, Direction::backward, factors);
  call.finish();
  return std::nullopt;
}

template <Scalar T>
std::optional<Index> invert_cholesky(Uplo uplo, const MatrixRef<T>& factor) {
  if (const auto zero = invert_triangular(uplo, Diagonal::stored, factor)) return zero;
  const Call call(factor.grid());
  const Tuning& tuning = factor.grid().tuning();
  const Index leaf = tuning.keep_distributed ? 2 : tuning.gathered_leaf;
  multiply_with_adjoint(call.lane(), uplo, factor, std::min(leaf, tuning.widest_panel));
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

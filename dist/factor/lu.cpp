#include "dist/blas/operations.hpp"
#include "dist/factor/lu_in_place.hpp"
#include "dist/factor/schedule.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

constexpr Triangle unit_lower{Uplo::lower, Op::none, Diagonal::unit};

/// How many columns of a panel one rank gathers at a time: all of a small panel, and of a large one
/// no more than make up its own share.
Index gathered_width(const Tuning& tuning, const Axis& rows, Index width) {
  const Index narrow = std::min(tuning.gathered_leaf, ceil_div(width, rows.processes()));
  if (tuning.keep_distributed) return std::min<Index>(narrow, 2);
  return std::max(narrow, tuning.window * tuning.gathered_leaf / std::max<Index>(rows.size(), 1));
}

template <Scalar T>
Index panel_workspace(const Tuning& tuning, const Axis& rows, Index width) {
  if (rows.processes() == 1) return 0;
  const Index gathered =
      std::min(rows.size(), tuning.gathered_rows) * gathered_width(tuning, rows, width) +
      tuning.window * tuning.gathered_leaf;
  return std::max(gathered, LuInPlace<T>::workspace(rows));
}

template <Scalar T>
void factor_panel(Lane& lane, Pivoting pivoting, const MatrixRef<T>& panel, Pivots pivots,
                  Breakdown breakdown) {
  const Communicator& column = panel.grid().state().along(panel.row_axis().over());
  int root = panel.row_axis().owner(0);
  const auto on_one_rank = [&](const MatrixRef<T>& leaf, Pivots steps, Breakdown where) {
    const Temporaries temporaries(lane);
    change_aligned(lane, leaf, leaf.row_axis().all_on(root, leaf.rows()), leaf.col_axis(),
                   [&](View<T> whole) {
                     if (column.rank() == root) lane.kernels<T>().lu(pivoting, whole, steps, where);
                   });
    broadcast(lane, column, root, View(steps.rows, steps.count, 1));
    root = (root + 1) % column.size();
  };
  if (panel.row_axis().has_one_owner()) return on_one_rank(panel, pivots, breakdown);
  Operations<T> operations(lane);
  if (panel.rows() > panel.grid().tuning().gathered_rows) {
    const auto in_place = [&](const MatrixRef<T>& leaf, Pivots steps, Breakdown where) {
      const Temporaries temporaries(lane);
      LuInPlace<T>(lane, leaf).factor(pivoting, steps, where);
    };
    return recursive::lu<T>(operations, recursive::Leaf{LuInPlace<T>::most_columns, in_place},
                            pivoting, panel, pivots, breakdown);
  }
  const Index width = gathered_width(panel.grid().tuning(), panel.row_axis(), panel.cols());
  recursive::lu<T>(operations, recursive::Leaf{width, on_one_rank}, pivoting, panel, pivots,
                   breakdown);
}

/// Turns the top rows of `a` into rows of U, and eliminates them from the rest.
template <Scalar T>
void eliminate(Lane& lane, const MatrixRef<T>& l, const MatrixRef<T>& a) {
  const Axis& width = l.col_axis();
  const Range top{0, width.size()};
  const Range below{top.end, a.rows()};
  const View<T> l11 = aligned(lane, l.row_block(top), width, width).local();
  // Each process row solves for all of u, which saves a second exchange.
  const View<T> u = change_aligned(lane, a.row_block(top), width, a.col_axis(), [&](View<T> rows) {
    lane.kernels<T>().trsm(Side::left, unit_lower, l11, rows);
  });
  Operations<T>(lane).local_gemm(-1, Op::none, l.row_block(below).local(), Op::none, u, 1,
                                 a.row_block(below).local(), {});
}

enum class Keep { both_factors, only_u };

template <Scalar T>
LuInfo run_lu(const MatrixRef<T>& a, Pivoting pivoting, Keep keep) {
  GridState& grid = a.grid().state();
  const Index count = std::min(a.rows(), a.cols());
  const StepPlan<T> plan{"LU", a, Op::none, plan_recursive_steps(grid, a.row_axis(), a.col_axis())};
  const Index scalars = panel_workspace<T>(grid.tuning(), a.row_axis(), widest(plan.steps));
  const Call call(a.grid(),
                  plan.workspace() + scalars * Index{sizeof(T)} + count * Index{sizeof(Index)});
  const FirstBreakdown breakdown(call.lane());
  const Pivots pivots{call.lane().scratch.take<Index>(count), count, 0};

  const auto swap = [&](Lane& lane, Range steps, Range columns) {
    if (pivoting == Pivoting::none || steps.empty()) return;
    const Timeline::Span span(grid.timeline(), Timeline::Task::swap, steps.begin);
    Operations<T>(lane).swap_rows(pivots.sub(steps), Direction::forward,
                                  a.block({steps.begin, a.rows()}, columns));
  };
  // Columns of L take their swaps at the end, each in one visit, unless a device can do that aside.
  const bool aside = &grid.lane() != &grid.priority_lane();
  const bool swap_aside = keep == Keep::both_factors && aside;
  const bool swap_at_end = keep == Keep::both_factors && !aside;

  run_with_lookahead<T>(
      plan,
      {
          .factor =
              [&](Lane& lane, const Panel<T>& l) {
                factor_panel(lane, pivoting, l.entries(), pivots.sub(l.range()),
                             breakdown.from(l.range().begin));
              },
          .attachment =
              [&](const Panel<T>& l) { return View(pivots.sub(l.range()).rows, l.width(), 1); },
          .update =
              [&](Lane& lane, const Panel<T>& l, Range columns) {
                swap(lane, l.range(), columns);
                eliminate(lane, l.entries(), a.block({l.range().begin, a.rows()}, columns));
              },
          .retire =
              [&](Lane& lane, const Panel<T>& l) {
                if (swap_aside) swap(lane, l.range(), {0, l.range().begin});
              },
      });
  for (const Step& step : plan.steps) {
    if (swap_at_end) swap(call.lane(), {step.columns.end, count}, step.columns);
  }
  return {call.lane().download(View(pivots.rows, count, 1)), breakdown.agreed(grid)};
}

}  // namespace

template <Scalar T>
LuInfo factor_lu(const MatrixRef<T>& a, Pivoting pivoting) {
  return run_lu(a, pivoting, Keep::both_factors);
}

template <Scalar T>
std::optional<Index> reduce_to_upper(const MatrixRef<T>& a) {
  return run_lu(a, Pivoting::partial, Keep::only_u).zero_pivot;
}

template <Scalar T>
void swap_rows(std::span<const Index> pivots, Direction direction, const MatrixRef<T>& b) {
  require_pivots(pivots, b.rows());
  const Call call(b.grid());
  Operations<T>(call.lane()).swap(Lines::rows, pivots, direction, b);
  call.finish();
}

template <Scalar T>
void solve_lu(Op op, const ConstMatrixRef<T>& factors, std::span<const Index> pivots,
              const MatrixRef<T>& b) {
  require_one_grid(factors, b);
  require_square(factors, "a solve with LU");
  require_fit(factors.rows(), Side::left, b);
  require(std::ssize(pivots) == factors.rows(), "factors of order {} cannot have {} pivots",
          factors.rows(), pivots.size());
  const Triangle l{Uplo::lower, op, Diagonal::unit};
  const Triangle u{Uplo::upper, op};
  if (op == Op::none) swap_rows(pivots, Direction::forward, b);
  solve_triangular(Side::left, op == Op::none ? l : u, 1, factors, b);
  solve_triangular(Side::left, op == Op::none ? u : l, 1, factors, b);
  if (op != Op::none) swap_rows(pivots, Direction::backward, b);
}

#define MESHLA_INSTANTIATE(T)                               \
  template decltype(factor_lu<T>) factor_lu<T>;             \
  template decltype(reduce_to_upper<T>) reduce_to_upper<T>; \
  template decltype(swap_rows<T>) swap_rows<T>;             \
  template decltype(solve_lu<T>) solve_lu<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/blas/operations.hpp"
#include "dist/factor/schedule.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"

namespace meshla {
namespace {

/// Every rank of the process column factors the diagonal block, which saves a message.
template <Scalar T>
void factor_diagonal_and_solve_below(Lane& lane, const MatrixRef<T>& panel, Breakdown breakdown) {
  Kernels<T>& kernels = lane.kernels<T>();
  const Axis& width = panel.col_axis();
  const bool square = panel.rows() == width.size();
  if (square && panel.row_axis().has_one_owner()) {
    if (!panel.local().empty()) kernels.cholesky(Uplo::lower, panel.local(), breakdown);
    return;
  }
  const View<T> diagonal =
      change_aligned(lane, panel.row_block({0, width.size()}), width, width,
                     [&](View<T> a) { kernels.cholesky(Uplo::lower, a, breakdown); });
  kernels.trsm(Side::right, {Uplo::lower, Op::adjoint}, diagonal,
               panel.row_block({width.size(), panel.rows()}).local());
}

/// Subtracts l l^H from some columns of the lower triangle, or from those rows of the upper one.
template <Scalar T>
void rank_k_update(Lane& lane, Uplo uplo, const Panel<T>& l, const MatrixRef<T>& a, Range columns) {
  const bool lower = uplo == Uplo::lower;
  const Range below{columns.begin, a.rows()};
  const MatrixRef<T> target = lower ? a.block(below, columns) : a.block(columns, below);
  const auto rows_of_l = [&](Range rows) {
    return l.entries().row_block({rows.begin - l.range().begin, rows.end - l.range().begin});
  };
  const View<T> along = rows_of_l(below).local();
  const View<T> across =
      aligned(lane, rows_of_l(columns), lower ? target.col_axis() : target.row_axis(),
              l.entries().col_axis())
          .local();
  Operations<T>(lane).local_gemm(-1, Op::none, lower ? along : across, Op::adjoint,
                                 lower ? across : along, 1, target.local(),
                                 target.local_mask(Mask::triangle(uplo)));
}

}  // namespace

template <Scalar T>
std::optional<Index> factor_cholesky(const MatrixRef<T>& a, Uplo uplo) {
  require_square(a, "Cholesky");
  const GridState& grid = a.grid().state();
  const bool lower = uplo == Uplo::lower;
  // The upper factor is the adjoint of the lower one, so its block rows are panels.
  const Axis& rows = lower ? a.row_axis() : a.col_axis();
  const Axis& columns = lower ? a.col_axis() : a.row_axis();
  const StepPlan<T> plan{"Cholesky", a, lower ? Op::none : Op::adjoint,
                         plan_recursive_steps(grid, rows, columns)};
  const bool one_recursion = sole_holder(a) && plan.steps.size() == 1;
  const Call call(a.grid(), one_recursion ? 0 : plan.workspace());
  const FirstBreakdown breakdown(call.lane());

  if (one_recursion) {
    if (!a.local().empty()) call.lane().kernels<T>().cholesky(uplo, a.local(), breakdown.from(0));
  } else {
    run_with_lookahead<T>(plan,
                          {
                              .factor =
                                  [&](Lane& lane, const Panel<T>& l) {
                                    factor_diagonal_and_solve_below(
                                        lane, l.entries(), breakdown.from(l.range().begin));
                                  },
                              .update = [&](Lane& lane, const Panel<T>& l,
                                            Range some) { rank_k_update(lane, uplo, l, a, some); },
                          });
  }
  return breakdown.agreed(grid);
}

template <Scalar T>
void solve_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, const MatrixRef<T>& b) {
  const bool lower = uplo == Uplo::lower;
  solve_triangular(Side::left, {uplo, lower ? Op::none : Op::adjoint}, 1, factor, b);
  solve_triangular(Side::left, {uplo, lower ? Op::adjoint : Op::none}, 1, factor, b);
}

#define MESHLA_INSTANTIATE(T)                               \
  template decltype(factor_cholesky<T>) factor_cholesky<T>; \
  template decltype(solve_cholesky<T>) solve_cholesky<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

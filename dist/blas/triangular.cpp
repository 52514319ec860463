#include "dist/blas/operations.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

/// With few right-hand sides, they go to the rank that holds the triangle.
template <Scalar T>
void solve_at_triangle(Lane& lane, Side side, Triangle triangle, const ConstMatrixRef<T>& a,
                       const MatrixRef<T>& b) {
  const auto rows = [&](Index size) { return a.row_axis().all_on(a.row_axis().owner(0), size); };
  const auto cols = [&](Index size) { return a.col_axis().all_on(a.col_axis().owner(0), size); };
  const Temporaries temporaries(lane);
  const auto whole = aligned(lane, a, rows(a.rows()), cols(a.cols()));
  change_aligned(lane, b, rows(b.rows()), cols(b.cols()), [&](View<T> x) {
    if (!x.empty()) lane.kernels<T>().trsm(side, triangle, whole.local(), x);
  });
}

/// With many, the triangle goes to every rank.
template <Scalar T>
void solve_everywhere(Lane& lane, Side side, Triangle triangle, const ConstMatrixRef<T>& a,
                      const MatrixRef<T>& b) {
  const bool left = side == Side::left;
  const Axis order = Axis::replicated(a.rows());
  const Axis& systems = left ? b.col_axis() : b.row_axis();
  const Temporaries for_triangle(lane);
  const auto whole = aligned(lane, a, order, order);
  const Index window = systems.window(a.grid().state().piece_size() / a.rows());
  for_each_piece({0, systems.size()}, window, [&](Range some) {
    const Temporaries for_window(lane);
    change_aligned(lane, left ? b.col_block(some) : b.row_block(some),
                   left ? order : systems.sub(some), left ? systems.sub(some) : order,
                   [&](View<T> x) { lane.kernels<T>().trsm(side, triangle, whole.local(), x); });
  });
}

}  // namespace

template <Scalar T>
void Operations<T>::trsm(Side side, Triangle triangle, Source a, Target b) {
  if (b.grid().size() == 1) return lane_.kernels<T>().trsm(side, triangle, a.local(), b.local());

  const Tuning& tuning = a.grid().tuning();
  const Index block = std::min(a.row_axis().block(), a.col_axis().block());
  const Index aggregated =
      tuning.keep_distributed ? block : round_up(tuning.one_rank_order, block);
  const auto small = [&](Source diagonal, Target x) {
    const bool few = (side == Side::left ? x.cols() : x.rows()) < diagonal.rows();
    (few ? solve_at_triangle<T> : solve_everywhere<T>)(lane_, side, triangle, diagonal, x);
  };
  recursive::triangular<T>(*this, recursive::Leaf{std::min(aggregated, tuning.widest_panel), small},
                           recursive::Triangular::solve, side, triangle, a, b);
}

#define MESHLA_INSTANTIATE(T) template void Operations<T>::trsm(Side, Triangle, Source, Target);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/blas/operations.hpp"
#include "node_kernels/common/recursive.hpp"

namespace meshla {
namespace {

using recursive::Triangular;

/// With few right-hand sides, they go to the rank that holds the triangle.
template <Scalar T, class Kernel>
void run_at_triangle(Lane& lane, const ConstMatrixRef<T>& a, const MatrixRef<T>& b, Kernel kernel) {
  const Temporaries temporaries(lane);
  const auto whole =
      aligned(lane, a, at_start_of(a.row_axis(), a.rows()), at_start_of(a.col_axis(), a.cols()));
  change_aligned(lane, b, at_start_of(a.row_axis(), b.rows()), at_start_of(a.col_axis(), b.cols()),
                 [&](View<T> x) { kernel(whole.local(), x); });
}

/// With many, the triangle goes to every rank.
template <Scalar T, class Kernel>
void run_everywhere(Lane& lane, Side side, const ConstMatrixRef<T>& a, const MatrixRef<T>& b,
                    Kernel kernel) {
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
                   [&](View<T> x) { kernel(whole.local(), x); });
  });
}

template <Scalar T>
void triangular(Lane& lane, Triangular task, Side side, Triangle triangle,
                const ConstMatrixRef<T>& a, const MatrixRef<T>& b) {
  const auto kernel = [&](View<const T> whole, View<T> x) {
    const auto run = task == Triangular::solve ? &Kernels<T>::trsm : &Kernels<T>::trmm;
    if (!x.empty()) (lane.kernels<T>().*run)(side, triangle, whole, x);
  };
  if (held_together(a, b)) return kernel(a.local(), b.local());

  const Tuning& tuning = a.grid().tuning();
  const Index block = std::min(a.row_axis().block(), a.col_axis().block());
  const Index aggregated = tuning.keep_distributed ? block : round_up(tuning.one_rank_order, block);
  const auto small = [&](const ConstMatrixRef<T>& diagonal, const MatrixRef<T>& x) {
    const bool few = (side == Side::left ? x.cols() : x.rows()) < diagonal.rows();
    if (few || held_together(diagonal, x)) return run_at_triangle(lane, diagonal, x, kernel);
    run_everywhere(lane, side, diagonal, x, kernel);
  };
  Operations<T> operations(lane);
  recursive::triangular<T>(operations,
                           recursive::Leaf{std::min(aggregated, tuning.widest_panel), small}, task,
                           side, triangle, a, b);
}

}  // namespace

template <Scalar T>
void Operations<T>::trsm(Side side, Triangle triangle, Source a, Target b) {
  triangular(lane_, Triangular::solve, side, triangle, a, b);
}

template <Scalar T>
void Operations<T>::trmm(Side side, Triangle triangle, Source a, Target b) {
  triangular(lane_, Triangular::multiply, side, triangle, a, b);
}

#define MESHLA_INSTANTIATE(T)                                        \
  template void Operations<T>::trsm(Side, Triangle, Source, Target); \
  template void Operations<T>::trmm(Side, Triangle, Source, Target);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

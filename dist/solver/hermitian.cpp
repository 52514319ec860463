#include "dist/solver/hermitian.hpp"

#include <algorithm>
#include <cmath>

#include "dist/grid_state.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"

namespace meshla {

template <Scalar T>
std::vector<Real<T>> real_diagonal(const ConstMatrixRef<T>& a) {
  GridState& state = a.grid().state();
  const Axis& rows = a.row_axis();
  const Axis& cols = a.col_axis();
  std::vector<Real<T>> diagonal(static_cast<std::size_t>(a.rows()));
  for (Index begin = 0, end = 0; begin < a.rows(); begin = end) {
    end = std::min(rows.block_end(begin), cols.block_end(begin));
    if (rows.owner(begin) != rows.self() || cols.owner(begin) != cols.self()) continue;
    const View<const T> block =
        a.local().block(rows.local_range({begin, end}), cols.local_range({begin, end}));
    const std::vector<T> entries =
        state.lane().download(View(block.data(), 1, block.cols(), block.ld() + 1));
    std::transform(entries.begin(), entries.end(), diagonal.begin() + begin,
                   [](T entry) { return std::real(entry); });
  }
  state.all().all_reduce(Reduce::sum, std::span(diagonal));
  return diagonal;
}

template <Scalar T>
Scaling<T> symmetric_scaling(std::vector<Real<T>> diagonal) {
  for (Real<T>& entry : diagonal) entry = std::sqrt(std::abs(entry));
  const Factors<T> factors = factors_for(std::move(diagonal));
  return {factors, factors};
}

template <Scalar T>
bool is_hermitian(const ConstMatrixRef<T>& a, const Scaling<T>& scaling, const MatrixRef<T>& work) {
  // Within the rounding errors of Cholesky itself, and refinement works with the whole of `a`.
  constexpr Real<T> tolerance = 16 * epsilon<T>;
  constexpr Index first_width = 16;
  const Index n = a.rows();
  for (Index begin = 0, end = 0; begin < n; begin = end) {
    end = std::min(n, begin + std::min(begin + first_width, a.grid().tuning().widest_panel));
    const Range below{begin, n};
    const Range panel{begin, end};
    const MatrixRef<T> difference = work.block(below, panel);
    redistribute(a.block(panel, below), difference, Op::adjoint);
    add(-1, a.block(below, panel), 1, difference);
    if (norm(Norm::max, difference) == 0) continue;
    scale(scaling, work, below, panel);
    if (!(norm(Norm::max, difference) <= tolerance)) return false;
  }
  return true;
}

#define INSTANTIATE(T)                                                   \
  template std::vector<Real<T>> real_diagonal(const ConstMatrixRef<T>&); \
  template Scaling<T> symmetric_scaling<T>(std::vector<Real<T>>);        \
  template bool is_hermitian(const ConstMatrixRef<T>&, const Scaling<T>&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

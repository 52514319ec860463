#include "dist/solver/scaling.hpp"

#include <algorithm>
#include <cmath>

#include "dist/solver/tiles.hpp"
#include "meshla/norms.hpp"

namespace meshla {
namespace {

// The factors for some of this rank's indices, in backend memory; null if all are ones.
template <std::floating_point R>
const R* upload_own(Lane& lane, const std::vector<R>& factors, const Axis& axis, Range local) {
  if (factors.empty()) return nullptr;
  const IndexMap map = axis.map();
  std::vector<R> own;
  own.reserve(static_cast<std::size_t>(local.size()));
  for (Index i = local.begin; i < local.end; ++i) own.push_back(factors[map.global(i)]);
  if (std::count(own.begin(), own.end(), R{1}) == local.size()) return nullptr;
  return lane.upload(std::span<const R>(own));
}

// Calls `visit(rows, cols, row_factors, col_factors)` for local blocks whose factors fit in
// scratch.
template <Scalar T, class Visit>
void with_own_factors(const Scaling<T>& scaling, const ConstMatrixRef<T>& a, Range rows, Range cols,
                      Visit visit) {
  GridState& state = a.grid().state();
  Lane& lane = state.lane();
  for_each_piece(a.row_axis().local_range(rows), state.piece_size(), [&](Range own_rows) {
    for_each_piece(a.col_axis().local_range(cols), state.piece_size(), [&](Range own_cols) {
      const Temporaries temporaries(lane);
      const Real<T>* const row_factors = upload_own(lane, scaling.rows, a.row_axis(), own_rows);
      const Real<T>* const col_factors = upload_own(lane, scaling.cols, a.col_axis(), own_cols);
      visit(own_rows, own_cols, row_factors, col_factors);
    });
  });
}

template <class R>
const R* from_index(const R* factors, Index first) {
  return factors == nullptr ? nullptr : factors + first;
}

}  // namespace

template <std::floating_point R>
std::vector<R> factors_for(std::vector<R> sizes) {
  constexpr int range = std::numeric_limits<R>::max_exponent - 2;
  for (R& size : sizes) {
    size = size > 0 ? std::ldexp(R{1}, -std::clamp(std::ilogb(size), -range, range)) : 1;
  }
  return sizes;
}

template <Scalar T>
void scale(const Scaling<T>& scaling, const MatrixRef<T>& a, Range rows, Range cols) {
  Lane& lane = a.grid().state().lane();
  with_own_factors(scaling, a, rows, cols, [&](Range i, Range j, auto* by_row, auto* by_col) {
    if (by_row == nullptr && by_col == nullptr) return;
    lane.kernels<T>().scale(by_row, by_col, a.local().block(i, j));
  });
}

template <Scalar T>
void copy_scaled(const Scaling<T>& scaling, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
                 const Mask& mask) {
  GridState& state = to.grid().state();
  Kernels<T>& kernels = state.lane().kernels<T>();
  const auto copy_block = [&](Range i, Range j, auto* by_row, auto* by_col) {
    const View<const T> source = from.local().block(i, j);
    const View<T> target = to.local().block(i, j);
    const Mask local_mask = to.local_mask(mask).from(i.begin, j.begin);
    for_each_local_tile(target, tile_size(state), i.size(), [&](Range tile_rows, Range cols) {
      const Range rows =
          intersect(tile_rows, {local_mask.rows_in_column(cols.begin, i.size()).begin,
                                local_mask.rows_in_column(cols.end - 1, i.size()).end});
      kernels.copy(Op::none, source.block(rows, cols), target.block(rows, cols), {});
      kernels.scale(from_index(by_row, rows.begin), from_index(by_col, cols.begin),
                    target.block(rows, cols));
    });
  };
  with_own_factors(scaling, to, {0, to.rows()}, {0, to.cols()}, copy_block);
}

template <Scalar T>
Factors<T> equilibrate_columns(const MatrixRef<T>& a) {
  Scaling<T> scaling{.cols = factors_for(line_norms(LineNorm::max, Lines::cols, a))};
  scale(scaling, a);
  return std::move(scaling.cols);
}

template std::vector<float> factors_for(std::vector<float>);
template std::vector<double> factors_for(std::vector<double>);

#define INSTANTIATE(T)                                                                        \
  template void scale(const Scaling<T>&, const MatrixRef<T>&, Range, Range);                  \
  template void copy_scaled(const Scaling<T>&, const ConstMatrixRef<T>&, const MatrixRef<T>&, \
                            const Mask&);                                                     \
  template Factors<T> equilibrate_columns(const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

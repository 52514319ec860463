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
void with_own_factors(const Scaling<T>& scaling, const ConstMatrixRef<T>& a, Visit visit) {
  GridState& state = a.grid().state();
  Lane& lane = state.lane();
  for_each_piece({0, a.local().rows()}, state.piece_size(), [&](Range own_rows) {
    for_each_piece({0, a.local().cols()}, state.piece_size(), [&](Range own_cols) {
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
  for (R& size : sizes) size = factor_for<R>(size);
  return sizes;
}

template <Scalar T>
void scale(const Scaling<T>& scaling, const MatrixRef<T>& a) {
  Lane& lane = a.grid().state().lane();
  with_own_factors(scaling, a, [&](Range i, Range j, auto* by_row, auto* by_col) {
    if (by_row == nullptr && by_col == nullptr) return;
    lane.kernels<T>().scale(by_row, by_col, a.local().block(i, j));
  });
}

template <Scalar T, Scalar To>
void copy_scaled(const Scaling<T>& scaling, const ConstMatrixRef<T>& from, const MatrixRef<To>& to,
                 const Mask& mask) {
  GridState& state = to.grid().state();
  Lane& lane = state.lane();
  const Index size = tile_size(state);
  const auto copy_block = [&](Range i, Range j, auto* by_row, auto* by_col) {
    const View<const T> source = from.local().block(i, j);
    const View<To> target = to.local().block(i, j);
    const Mask local_mask = to.local_mask(mask).from(i.begin, j.begin);
    for_each_local_tile(target, size, i.size(), [&](Range tile_rows, Range cols) {
      const Range rows =
          intersect(tile_rows, {local_mask.rows_in_column(cols.begin, i.size()).begin,
                                local_mask.rows_in_column(cols.end - 1, i.size()).end});
      const auto scaled_copy = [&](View<T> tile) {
        lane.kernels<T>().copy(Op::none, source.block(rows, cols), tile, {});
        lane.kernels<T>().scale(from_index(by_row, rows.begin), from_index(by_col, cols.begin),
                                tile);
        return tile;
      };
      if constexpr (std::same_as<T, To>) {
        scaled_copy(target.block(rows, cols));
      } else {
        const Temporaries temporaries(lane);
        lane.kernels<To>().convert(scaled_copy(lane.scratch.take<T>(rows.size(), cols.size())),
                                   target.block(rows, cols));
      }
    });
  };
  with_own_factors(scaling, from, copy_block);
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
  template void scale(const Scaling<T>&, const MatrixRef<T>&);                                \
  template void copy_scaled(const Scaling<T>&, const ConstMatrixRef<T>&, const MatrixRef<T>&, \
                            const Mask&);                                                     \
  template decltype(copy_scaled<T, OtherPrecision<T>>) copy_scaled<T, OtherPrecision<T>>;     \
  template Factors<T> equilibrate_columns(const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

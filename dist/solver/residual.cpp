#include "dist/solver/residual.hpp"

#include <cmath>
#include <limits>

#include "dist/solver/largest.hpp"
#include "dist/solver/scaling.hpp"
#include "dist/solver/tiles.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"

namespace meshla {
namespace {

// A residual of zero is no error, even for a system of zeros.
double ratio(double residual, double size) {
  return residual == 0 && !std::isnan(size) ? 0 : residual / size;
}

// An overflow must not make an error look small: the largest number errs on the safe side.
template <Scalar T>
double capped(double denominator) {
  return std::min<double>(denominator, std::numeric_limits<Real<T>>::max());
}

}  // namespace

template <Scalar T>
Real<T> reference_norm(const ConstMatrixRef<T>& a) {
  return norm(a.rows() > a.cols() ? Norm::frobenius : Norm::infinity, a);
}

template <Scalar T>
Residual<T>::Residual(ConstMatrixRef<T> a, Real<T> a_norm, Index columns)
    : a_(std::move(a)), a_norm_(capped<T>(a_norm)) {
  const Index m = a_.row_axis().local_size();
  const Index n = a_.col_axis().local_size();
  const Grid& grid = a_.grid();
  grid.all_or_none([&] { storage_ = grid.backend().allocate(2 * (m + n) * columns * sizeof(T)); });
  T* next = reinterpret_cast<T*>(storage_.get());
  const auto take = [&](Index rows) {
    return View<T>(std::exchange(next, next + rows * columns), rows, columns);
  };
  r_ = take(m);
  magnitudes_ = take(m);
  x_ = take(n);
  x_magnitudes_ = take(n);
}

template <Scalar T>
double Residual<T>::local_bytes(double local_rows, double local_cols, Index columns) {
  return (4 * local_rows + 2 * local_cols) * static_cast<double>(columns) * sizeof(T);
}

// They live in the first process column.
template <Scalar T>
MatrixRef<T> Residual<T>::vectors() const {
  const Axis columns = a_.col_axis().all_on(0, r_.cols());
  return {a_.grid(), a_.row_axis(), columns, r_.col_block({0, columns.local_size()})};
}

template <Scalar T>
void Residual<T>::multiply_own_part(const ConstMatrixRef<T>& x, const ConstMatrixRef<T>& b) {
  GridState& state = a_.grid().state();
  Lane& lane = state.lane();
  Kernels<T>& kernels = lane.kernels<T>();
  kernels.fill(0, r_, {});
  redistribute(b, vectors());
  redistribute(x, MatrixRef<T>(a_.grid(), a_.col_axis(), Axis::replicated(x_.cols()), x_));
  if (is_least_squares()) return kernels.gemm(-1, Op::none, a_.local(), Op::none, x_, 1, r_, {});

  kernels.map(Entrywise::magnitude, r_, magnitudes_, {});
  kernels.map(Entrywise::magnitude, x_, x_magnitudes_, {});
  // Tall tiles stream best, but many right-hand sides need as many columns to be worth a product.
  const Index size = tile_size(state);
  const Index width = x_.cols() == 1 ? 8 : x_.cols() + 15;
  for_each_piece({0, r_.rows()}, ceil_div(size, width), [&](Range rows) {
    const Temporaries temporaries(lane);
    const Index tile_cols = std::max<Index>(1, std::min(size / rows.size(), x_.rows()));
    const View<T> product = lane.scratch.take<T>(rows.size(), x_.cols());
    const View<T> room = lane.scratch.take<T>(rows.size(), tile_cols);
    // Summing each group apart keeps the rounding noise in r below eps, where refinement stops.
    for_each_piece({0, x_.rows()}, round_up(32, tile_cols), [&](Range group) {
      for_each_piece(group, tile_cols, [&](Range cols) {
        const View<const T> tile = a_.local().block(rows, cols);
        const View<T> tile_magnitudes = room.col_block({0, cols.size()});
        kernels.gemm(1, Op::none, tile, Op::none, x_.row_block(cols),
                     cols.begin == group.begin ? 0 : 1, product, {});
        kernels.map(Entrywise::magnitude, tile, tile_magnitudes, {});
        kernels.gemm(1, Op::none, tile_magnitudes, Op::none, x_magnitudes_.row_block(cols), 1,
                     magnitudes_.row_block(rows), {});
      });
      kernels.add(-1, product, 1, r_.row_block(rows), {});
    });
  });
}

template <Scalar T>
std::vector<T> Residual<T>::sum_over_process_row(View<T> part) const {
  GridState& state = a_.grid().state();
  std::vector<T> sum = state.lane().download(part);
  state.along(a_.col_axis().over()).all_reduce(Reduce::sum, std::span(sum));
  return sum;
}

// The largest |r| / (|A| |x| + |b|), entry by entry, in each column.
template <Scalar T>
std::vector<double> Residual<T>::componentwise_errors(const std::vector<T>& r) const {
  const std::vector<T> magnitudes = sum_over_process_row(magnitudes_);
  std::vector<double> errors(static_cast<std::size_t>(r_.cols()));
  for (Index j = 0; j < r_.cols(); ++j) {
    for (Index i = j * r_.rows(); i < (j + 1) * r_.rows(); ++i) {
      errors[j] = larger(errors[j], ratio(std::abs(r[i]), std::real(magnitudes[i])));
    }
  }
  keep_largest(a_.grid().state().along(a_.row_axis().over()), errors);
  return errors;
}

// |A| |x| + |b| for each column, or NaN if x is not finite.
template <Scalar T>
std::vector<double> Residual<T>::denominators(LineNorm which, const ConstMatrixRef<T>& x,
                                              const ConstMatrixRef<T>& b) const {
  const std::vector<Real<T>> x_norms = line_norms(which, Lines::cols, x);
  const std::vector<Real<T>> b_norms = line_norms(which, Lines::cols, b);
  std::vector<double> sizes(x_norms.size(), std::numeric_limits<double>::quiet_NaN());
  for (std::size_t j = 0; j < sizes.size(); ++j) {
    if (std::isfinite(x_norms[j])) sizes[j] = capped<T>(a_norm_ * x_norms[j] + b_norms[j]);
  }
  return sizes;
}

template <Scalar T>
std::vector<double> Residual<T>::least_squares_errors(
    const std::vector<double>& denominators) const {
  // r is divided first, as A^H r itself may overflow or underflow.
  const Scaling<T> relative{
      .cols = factors_for(std::vector<Real<T>>(denominators.begin(), denominators.end()))};
  const Matrix<T> r = clone(vectors());
  scale(relative, r);
  const Matrix<T> gradient(a_.grid(), a_.cols(), r.cols(), layout_of(a_));
  multiply(1, Op::adjoint, a_, Op::none, r, 0, gradient);

  const std::vector<Real<T>> norms = line_norms(LineNorm::two, Lines::cols, gradient);
  std::vector<double> errors(norms.size());
  for (std::size_t j = 0; j < errors.size(); ++j) {
    errors[j] = ratio(ratio(norms[j], a_norm_), denominators[j] * relative.cols[j]);
  }
  return errors;
}

template <Scalar T>
std::vector<ColumnErrors> Residual<T>::measure(const ConstMatrixRef<T>& x,
                                               const ConstMatrixRef<T>& b) {
  multiply_own_part(x, b);
  const std::vector<T> r = sum_over_process_row(r_);
  a_.grid().state().lane().queue.upload({r.data(), r_.rows(), r_.cols()}, r_);

  const std::vector<Real<T>> two_norms = line_norms(LineNorm::two, Lines::cols, vectors());
  std::vector<ColumnErrors> errors(two_norms.size());
  if (is_least_squares()) {
    const std::vector<double> normwise = least_squares_errors(denominators(LineNorm::two, x, b));
    for (std::size_t j = 0; j < errors.size(); ++j) {
      errors[j] = {normwise[j], normwise[j], two_norms[j]};
    }
    return errors;
  }
  const std::vector<Real<T>> max_norms = line_norms(LineNorm::max, Lines::cols, vectors());
  const std::vector<double> sizes = denominators(LineNorm::max, x, b);
  const std::vector<double> componentwise = componentwise_errors(r);
  for (std::size_t j = 0; j < errors.size(); ++j) {
    errors[j] = {ratio(max_norms[j], sizes[j]), componentwise[j], two_norms[j]};
  }
  return errors;
}

#define INSTANTIATE(T)        \
  template class Residual<T>; \
  template Real<T> reference_norm(const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

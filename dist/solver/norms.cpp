#include "meshla/norms.hpp"

#include <cmath>

#include "dist/call.hpp"
#include "dist/solver/largest.hpp"

namespace meshla {
namespace {

using Norms = std::vector<double>;

// Each rank has the norms of its own parts of the same lines, and gets those of the whole lines.
void join_parts(LineNorm which, const Communicator& ranks, Norms& norms) {
  if (ranks.size() == 1) return;
  if (which == LineNorm::max) return keep_largest(ranks, norms);
  if (which == LineNorm::one) return ranks.all_reduce(Reduce::sum, std::span(norms));

  Norms squares = norms;
  keep_largest(ranks, norms);
  for (std::size_t i = 0; i < norms.size(); ++i) {
    squares[i] = std::isfinite(norms[i]) && norms[i] > 0 ? std::pow(squares[i] / norms[i], 2) : 1;
  }
  ranks.all_reduce(Reduce::sum, std::span(squares));
  for (std::size_t i = 0; i < norms.size(); ++i) norms[i] *= std::sqrt(squares[i]);
}

double two_norm(const Norms& values) {
  const double scale = largest(values);
  if (scale == 0 || !std::isfinite(scale)) return scale;
  double sum = 0;
  for (const double value : values) sum += std::pow(value / scale, 2);
  return scale * std::sqrt(sum);
}

template <Scalar T>
const Axis& axis_of(Lines lines, const ConstMatrixRef<T>& a) {
  return lines == Lines::rows ? a.row_axis() : a.col_axis();
}

// The norms of the rows or columns that this rank has a part of, by local index.
template <Scalar T>
Norms own_line_norms(LineNorm which, Lines lines, const ConstMatrixRef<T>& a, const Mask& mask) {
  GridState& state = a.grid().state();
  Lane& lane = state.lane();
  const bool rows = lines == Lines::rows;
  const Mask local_mask = a.local_mask(mask);

  Norms norms;
  for_each_piece({0, axis_of(lines, a).local_size()}, state.piece_size(), [&](Range piece) {
    const Temporaries temporaries(lane);
    const View<Real<T>> result = lane.scratch.take<Real<T>>(piece.size(), 1);
    lane.kernels<T>().line_norms(
        which, lines, rows ? a.local().row_block(piece) : a.local().col_block(piece),
        rows ? local_mask.from(piece.begin, 0) : local_mask.from(0, piece.begin), result.data());
    const std::vector<Real<T>> values = lane.download(result);
    norms.insert(norms.end(), values.begin(), values.end());
  });
  join_parts(which, state.along(axis_of(rows ? Lines::cols : Lines::rows, a).over()), norms);
  return norms;
}

}  // namespace

template <Scalar T>
std::vector<Real<T>> line_norms(LineNorm which, Lines lines, const ConstMatrixRef<T>& a,
                                const Mask& mask) {
  const Axis& axis = axis_of(lines, a);
  const IndexMap map = axis.map();
  std::vector<Real<T>> all(static_cast<std::size_t>(axis.size()));
  Index local = 0;
  for (const double value : own_line_norms(which, lines, a, mask)) {
    all[map.global(local++)] = static_cast<Real<T>>(value);
  }
  a.grid().state().along(axis.over()).all_reduce(Reduce::sum, std::span(all));
  return all;
}

template <Scalar T>
Real<T> norm(Norm which, const ConstMatrixRef<T>& a, const Mask& mask) {
  if (a.empty()) return 0;
  const bool squared = which == Norm::frobenius;
  const LineNorm summed = squared ? LineNorm::two : LineNorm::one;
  const Lines lines = which == Norm::infinity ? Lines::rows : Lines::cols;
  const Norms own = own_line_norms(which == Norm::max ? LineNorm::max : summed, lines, a, mask);

  Norms total{squared ? two_norm(own) : largest(own)};
  join_parts(squared ? LineNorm::two : LineNorm::max,
             a.grid().state().along(axis_of(lines, a).over()), total);
  return static_cast<Real<T>>(total.front());
}

template <Scalar T>
Real<T> hermitian_norm(Norm which, Uplo uplo, const ConstMatrixRef<T>& a) {
  require_square(a, "a Hermitian norm");
  const Mask stored = Mask::triangle(uplo);
  const Mask mirrored = uplo == Uplo::lower ? Mask::strictly_lower() : Mask::strictly_upper();
  if (which == Norm::max) return norm(which, a, stored);
  if (which == Norm::frobenius) {
    return static_cast<Real<T>>(two_norm({norm(which, a, stored), norm(which, a, mirrored)}));
  }
  std::vector<Real<T>> sums = line_norms(LineNorm::one, Lines::cols, a, stored);
  const std::vector<Real<T>> rest = line_norms(LineNorm::one, Lines::rows, a, mirrored);
  for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += rest[j];
  return static_cast<Real<T>>(largest(sums));
}

#define INSTANTIATE(T)                                                   \
  template Real<T> norm(Norm, const ConstMatrixRef<T>&, const Mask&);    \
  template Real<T> hermitian_norm(Norm, Uplo, const ConstMatrixRef<T>&); \
  template std::vector<Real<T>> line_norms(LineNorm, Lines, const ConstMatrixRef<T>&, const Mask&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

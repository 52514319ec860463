#include "dist/solver/hermitian.hpp"

#include <algorithm>
#include <cmath>

#include "dist/diagonal.hpp"
#include "dist/sparse/buffer.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"

namespace meshla {

template <Scalar T>
std::vector<Real<T>> real_diagonal(const ConstMatrixRef<T>& a) {
  std::vector<Real<T>> diagonal(static_cast<std::size_t>(a.rows()));
  for_each_own_diagonal_entry(a, [&](Index i, T entry) { diagonal[i] = std::real(entry); });
  a.grid().state().all().all_reduce(Reduce::sum, std::span(diagonal));
  return diagonal;
}

template <Scalar T>
Scaling<T> symmetric_scaling(std::vector<Real<T>> diagonal) {
  for (Real<T>& entry : diagonal) entry = std::sqrt(std::abs(entry));
  const Factors<T> factors = factors_for(std::move(diagonal));
  return {factors, factors};
}

template <Scalar T>
bool is_hermitian(const ConstMatrixRef<T>& a, const Scaling<T>& scaling) {
  // Within the rounding errors of Cholesky itself, and refinement works with the whole of `a`.
  constexpr Real<T> tolerance = 16 * epsilon<T>;
  constexpr Index first_width = 16;
  const Index n = a.rows();
  const Index widest = std::min(n, a.grid().tuning().widest_panel);
  const Index room = a.local().rows() * std::min(widest, a.local().cols());
  Buffer<T> work;
  a.grid().all_or_none([&] { work = {a.grid().backend(), room}; });
  for (Index begin = 0, end = 0; begin < n; begin = end) {
    end = std::min(n, begin + std::min(begin + first_width, widest));
    const Range below{begin, n};
    const Range panel{begin, end};
    const ConstMatrixRef<T> lower = a.block(below, panel);
    const MatrixRef<T> difference(a.grid(), lower.row_axis(), lower.col_axis(),
                                  {work.data(), lower.local().rows(), lower.local().cols()});
    redistribute(a.block(panel, below), difference, Op::adjoint);
    add(-1, lower, 1, difference);
    if (norm(Norm::max, difference) == 0) continue;
    const auto factors = scaling.rows.begin();
    scale({{factors + begin, factors + n}, {factors + begin, factors + end}}, difference);
    if (!(norm(Norm::max, difference) <= tolerance)) return false;
  }
  return true;
}

#define INSTANTIATE(T)                                                   \
  template std::vector<Real<T>> real_diagonal(const ConstMatrixRef<T>&); \
  template Scaling<T> symmetric_scaling<T>(std::vector<Real<T>>);        \
  template bool is_hermitian(const ConstMatrixRef<T>&, const Scaling<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

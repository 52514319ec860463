#include "meshla/condition.hpp"

#include <algorithm>
#include <cmath>

#include "dist/call.hpp"
#include "dist/solver/largest.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/norms.hpp"

namespace meshla {
namespace {

// One algorithm serves all four types: its vectors are few, and on the host.
using Entry = std::complex<double>;
using Probe = std::vector<Entry>;
// Applies op(B) to the columns, which stand one after another.
using Operator = std::function<Probe(Op, const Probe&)>;

double one_norm(std::span<const Entry> x) {
  double sum = 0;
  for (const Entry entry : x) sum += std::abs(entry);
  return sum;
}

Probe signs_of(std::span<const Entry> x) {
  Probe signs;
  signs.reserve(x.size());
  for (const Entry entry : x) signs.push_back(entry == 0.0 ? 1.0 : entry / std::abs(entry));
  return signs;
}

// An even vector to start from, and beside it, to save a pass over the factors, an alternating one
// for the matrices on which the ascent stalls. Both have norm 1.
Probe first_vectors(std::size_t n) {
  const auto order = static_cast<double>(n);
  Probe x(2 * n, 1 / order);
  for (std::size_t i = 0; n > 1 && i < n; ++i) {
    x[n + i] = (i % 2 == 0 ? 1 : -1) * (1 + static_cast<double>(i) / (order - 1)) / (1.5 * order);
  }
  return x;
}

// Hager's ascent with Higham's safeguards, as in LAPACK's lacn2. Not finite if a product is not.
double estimate_one_norm(std::size_t n, const Operator& apply) {
  constexpr int most_steps = 4;
  const Probe first = apply(Op::none, first_vectors(n));
  double estimate = one_norm(std::span(first).first(n));
  Probe signs = signs_of(std::span(first).first(n));

  std::size_t column = 0;
  for (int step = 0; step < most_steps && n > 1 && std::isfinite(estimate); ++step) {
    const Probe slope = apply(Op::adjoint, signs);
    if (!std::isfinite(one_norm(slope))) return one_norm(slope);
    const auto steepest = std::max_element(
        slope.begin(), slope.end(), [](Entry a, Entry b) { return std::abs(a) < std::abs(b); });
    if (step > 0 && std::abs(*steepest) == std::abs(slope[column])) break;
    column = static_cast<std::size_t>(steepest - slope.begin());

    Probe unit(n);
    unit[column] = 1;
    const Probe image = apply(Op::none, unit);
    const double before = std::exchange(estimate, larger(estimate, one_norm(image)));
    const Probe signs_before = std::exchange(signs, signs_of(image));
    if (estimate == before || signs == signs_before) break;
  }
  return larger(estimate, one_norm(std::span(first).last(n)));
}

}  // namespace

template <Scalar T>
Real<T> estimate_rcond(const ConstMatrixRef<T>& like, Real<T> norm,
                       const Given<InverseOperator<T>>& inverse) {
  const Index n = like.rows();
  require_square(like, "a condition estimate");
  if (n == 0) return 1;
  if (norm == 0 || !std::isfinite(norm)) return 0;

  // Leaves half the exponent range to either side of a solve, however large or small A is.
  const double scale = std::sqrt(norm);
  const double estimate = estimate_one_norm(n, [&](Op op, const Probe& columns) {
    const Matrix<T> x(like.grid(), n, std::ssize(columns) / n, layout_of(like));
    set_entries(x, [&](Index i, Index j) {
      const Entry entry = scale * columns[i + j * n];
      if constexpr (Complex<T>) {
        return T(entry);
      } else {
        return static_cast<T>(entry.real());
      }
    });
    inverse(op, x);
    const std::vector<T> image = gather(x);
    return Probe(image.begin(), image.end());
  });
  if (estimate == 0 || !std::isfinite(estimate)) return 0;
  return static_cast<Real<T>>(std::min(1.0, scale / norm / estimate));
}

template <Scalar T>
Real<T> rcond_lu(const ConstMatrixRef<T>& factors, std::span<const Index> pivots, Real<T> norm) {
  return estimate_rcond(factors, norm,
                        [&](Op op, const MatrixRef<T>& b) { solve_lu(op, factors, pivots, b); });
}

template <Scalar T>
Real<T> rcond_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor, Real<T> norm) {
  return estimate_rcond(factor, norm,
                        [&](Op, const MatrixRef<T>& b) { solve_cholesky(uplo, factor, b); });
}

template <Scalar T>
Real<T> rcond_triangular(Uplo uplo, const ConstMatrixRef<T>& a) {
  return estimate_rcond(a, norm(Norm::one, a, Mask::triangle(uplo)),
                        [&](Op op, const MatrixRef<T>& b) {
                          solve_triangular(Side::left, {uplo, op}, 1, a, b);
                        });
}

#define INSTANTIATE(T)                                                                           \
  template Real<T> estimate_rcond(const ConstMatrixRef<T>&, Real<T>, const InverseOperator<T>&); \
  template Real<T> rcond_lu(const ConstMatrixRef<T>&, std::span<const Index>, Real<T>);          \
  template Real<T> rcond_cholesky(Uplo, const ConstMatrixRef<T>&, Real<T>);                      \
  template Real<T> rcond_triangular(Uplo, const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

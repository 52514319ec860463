#include <cmath>

#include "dist/call.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/norms.hpp"

namespace meshla {
namespace {

template <Scalar T>
void scale_by(Real<T> factor, const MatrixRef<T>& a) {
  if (factor != 1) add(0, a, factor, a);
}

/// Moves entries that are near the ends of the range of numbers inward. Returns the factor.
template <Scalar T>
Real<T> bring_into_range(const MatrixRef<T>& a) {
  constexpr Real<T> least = std::numeric_limits<Real<T>>::min() / epsilon<T>;
  const Real<T> largest = norm(Norm::max, a);
  if (!std::isfinite(largest) || largest == 0) return 1;
  const Real<T> factor = std::clamp(largest, least, 1 / least) / largest;
  scale_by(factor, a);
  return factor;
}

template <Scalar T>
std::optional<Index> factor_and_solve(Op op, const MatrixRef<T>& tall, const MatrixRef<T>& b) {
  const Real<T> a_factor = bring_into_range(tall);
  const std::vector<T> tau = factor_qr(tall);
  if (const auto zero = first_zero_on_diagonal(tall)) {
    if (norm(Norm::max, tall) != 0) return zero;
    // As in LAPACK, the zero matrix has the solution zero.
    fill(0, b);
    return std::nullopt;
  }
  const bool overdetermined = op == Op::none;
  const MatrixRef<T> top = b.row_block({0, tall.cols()});
  const Real<T> b_factor = bring_into_range(overdetermined ? b : top);
  solve_qr(op, tall, tau, b);
  scale_by(a_factor, overdetermined ? top : b);
  scale_by(1 / b_factor, b);
  return std::nullopt;
}

}  // namespace

template <Scalar T>
void solve_qr(Op op, const ConstMatrixRef<T>& factors, Given<std::span<const T>> tau,
              const MatrixRef<T>& b) {
  require_fit(factors.rows(), Side::left, b);
  require(!Complex<T> || op != Op::transpose, "complex QR factors solve with none or adjoint");
  const Range order{0, factors.cols()};
  const ConstMatrixRef<T> r = factors.row_block(order);
  if (op == Op::none) apply_q(Side::left, Op::adjoint, factors, tau, b);
  solve_triangular(Side::left, {Uplo::upper, op}, 1, r, b.row_block(order));
  if (op == Op::none) return;
  fill(0, b.row_block({order.end, b.rows()}));
  apply_q(Side::left, Op::none, factors, tau, b);
}

template <Scalar T>
std::optional<Index> solve_least_squares(Op op, const MatrixRef<T>& a, const MatrixRef<T>& b) {
  require_one_grid(a, b);
  require_fit(std::max(a.rows(), a.cols()), Side::left, b);
  require(!Complex<T> || op != Op::transpose, "complex least squares takes none or adjoint");
  if (a.empty() || b.empty()) {
    fill(0, b);
    return std::nullopt;
  }
  if (a.rows() >= a.cols()) return factor_and_solve(op, a, b);

  // The LQ factors of a are the adjoint of the QR factors of its adjoint.
  const Matrix<T> tall(a.grid(), a.cols(), a.rows(), {a.col_axis().block(), a.row_axis().block()});
  redistribute(a, tall, Op::adjoint);
  const auto zero = factor_and_solve<T>(op == Op::none ? Op::adjoint : Op::none, tall, b);
  redistribute(tall, a, Op::adjoint);
  return zero;
}

#define MESHLA_INSTANTIATE(T)                 \
  template decltype(solve_qr<T>) solve_qr<T>; \
  template decltype(solve_least_squares<T>) solve_least_squares<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

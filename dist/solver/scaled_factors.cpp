#include "dist/solver/scaled_factors.hpp"

#include <fmt/format.h>

#include <cmath>

#include "dist/solver/hermitian.hpp"
#include "dist/solver/report.hpp"
#include "meshla/condition.hpp"
#include "meshla/norms.hpp"

namespace meshla {

template <Scalar T>
Matrix<T> ScaledFactors<T>::make_storage(const ConstMatrixRef<T>& a) {
  if (a.rows() < a.cols()) return {a.grid(), a.cols(), a.rows(), adjoint_layout(layout_of(a))};
  return {a.grid(), a.rows(), a.cols(), layout_of(a)};
}

template <Scalar T>
ScaledFactors<T>::ScaledFactors(const ConstMatrixRef<T>& a, Method method, Pivoting pivoting,
                                Matrix<T> storage)
    : verdict_{.method = method} {
  if (method == Method::cholesky) {
    factor_by_cholesky(a, std::move(storage));
  } else if (method == Method::lu) {
    factor_by_lu(a, pivoting, std::move(storage));
  } else if (a.rows() == a.cols()) {
    factor_square_by_qr(a, std::move(storage));
  } else {
    factor_rectangle_by_qr(a, std::move(storage));
  }
}

// Scaling the long side of a rectangle would change which solution is least.
template <Scalar T>
void ScaledFactors<T>::equilibrate(const ConstMatrixRef<T>& a, const MatrixRef<T>& storage) {
  if (a.rows() < a.cols()) {
    op_ = Op::adjoint;
    redistribute(a, storage, op_);
    scaling_.rows = equilibrate_columns(storage);
  } else if (a.rows() > a.cols()) {
    scaling_.cols = factors_for(line_norms(LineNorm::max, Lines::cols, a));
    copy_scaled(scaling_, a, storage);
  } else {
    scaling_.rows = factors_for(line_norms(LineNorm::max, Lines::rows, a));
    copy_scaled(scaling_, a, storage);
    scaling_.cols = equilibrate_columns(storage);
  }
}

template <Scalar T>
void ScaledFactors<T>::factor_by_cholesky(const ConstMatrixRef<T>& a, Matrix<T> storage) {
  scaling_ = symmetric_scaling<T>(real_diagonal(a));
  copy_scaled(scaling_, a, storage, Mask::lower());
  const auto& factors = std::get<Cholesky<T>>(factors_.emplace(cholesky(std::move(storage))));
  if (const std::optional<Index> column = factors.breakdown()) {
    return refuse(Status::not_positive_definite,
                  fmt::format("the matrix is not positive definite at column {}", *column + 1));
  }
  judge_square(factors.rcond());
}

template <Scalar T>
void ScaledFactors<T>::factor_by_lu(const ConstMatrixRef<T>& a, Pivoting pivoting,
                                    Matrix<T> storage) {
  equilibrate(a, storage);
  const auto& factors = std::get<Lu<T>>(factors_.emplace(lu(std::move(storage), pivoting)));
  const std::optional<Index> zero = factors.breakdown();
  if (zero && pivoting == Pivoting::none) {
    return refuse(Status::breakdown,
                  fmt::format("without pivoting, the pivot of column {} is zero", *zero + 1));
  }
  const double largest_entry = norm(Norm::max, factors.factors());
  if (!std::isfinite(largest_entry)) return refuse(Status::inaccurate, "the LU factors overflow");

  // These are the factors of a matrix that differs from A by about growth * eps. If A may be that
  // close to singular, they cannot tell whether it is, whichever way their rcond comes out.
  constexpr double ordinary_growth = 16;
  const double rcond = factors.rcond();
  const double growth = largest_entry > 0 ? largest_entry / factors.matrix_norm() : 0;
  if (growth > ordinary_growth && rcond < growth * epsilon<T>) {
    return refuse(Status::inaccurate,
                  fmt::format("LU is unstable here: its entries grew by {:.1e}", growth));
  }
  judge_square(rcond);
  if (zero) {
    verdict_.message = fmt::format("the matrix is singular: column {} has no pivot", *zero + 1);
  }
}

template <Scalar T>
void ScaledFactors<T>::factor_square_by_qr(const ConstMatrixRef<T>& a, Matrix<T> storage) {
  equilibrate(a, storage);
  const Real<T> scaled_norm = norm(Norm::one, storage);
  const auto& factors = std::get<Qr<T>>(factors_.emplace(qr(std::move(storage))));
  const auto inverse = [&](Op op, const MatrixRef<T>& b) { redistribute(factors.solve(b, op), b); };
  judge_square(factors.breakdown() ? 0 : estimate_rcond(a, scaled_norm, inverse));
}

template <Scalar T>
void ScaledFactors<T>::factor_rectangle_by_qr(const ConstMatrixRef<T>& a, Matrix<T> storage) {
  equilibrate(a, storage);
  const double least = 10 * std::sqrt(static_cast<double>(storage.rows())) * epsilon<T>;
  const auto& factors = std::get<Qr<T>>(factors_.emplace(qr(std::move(storage))));
  judge_condition(
      factors.rcond(), least, Status::rank_deficient,
      op_ == Op::none ? "the columns are linearly dependent" : "the rows are linearly dependent");
}

template <Scalar T>
void ScaledFactors<T>::judge_square(double rcond) {
  judge_condition(rcond, epsilon<T>, Status::singular, "the matrix is singular");
}

template <Scalar T>
void ScaledFactors<T>::judge_condition(double rcond, double least, Status otherwise,
                                       std::string_view meaning) {
  if (!(rcond < least)) return set_rcond<T>(verdict_, rcond);
  verdict_.rcond = rcond;
  refuse(otherwise, fmt::format("{} to working precision: rcond {:.1e} is below {:.1e}", meaning,
                                rcond, least));
}

template <Scalar T>
void ScaledFactors<T>::refuse(Status status, std::string message) {
  verdict_.status = status;
  verdict_.message = std::move(message);
}

template <Scalar T>
Matrix<T> ScaledFactors<T>::solve(const MatrixRef<T>& b) const {
  scale({.rows = scaling_.rows}, b);
  Matrix<T> x = std::visit([&](const auto& factors) { return factors.solve(b, op_); }, *factors_);
  scale({.rows = scaling_.cols}, x);
  return x;
}

template <Scalar T>
Matrix<T> ScaledFactors<T>::release() && {
  return std::visit([](auto& factors) { return std::move(factors).release(); }, *factors_);
}

#define INSTANTIATE(T) template class ScaledFactors<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

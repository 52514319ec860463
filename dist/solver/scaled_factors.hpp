#pragma once

#include <variant>

#include "dist/solver/scaling.hpp"
#include "meshla/factorizations.hpp"
#include "meshla/solver.hpp"

namespace meshla {

/// The factors of a scaled copy of A, by one method, and the verdict on them.
template <Scalar T>
class ScaledFactors {
 public:
  /// Storage for the copy: laid out as A, or if A is wide, for its adjoint.
  static Matrix<T> make_storage(const ConstMatrixRef<T>& a);
  static Layout adjoint_layout(const Layout& layout) {
    return {layout.col_block, layout.col_block};
  }

  /// Cholesky reads the lower triangle of `a`. Only QR takes a matrix that is not square.
  ScaledFactors(const ConstMatrixRef<T>& a, Method method, Pivoting pivoting, Matrix<T> storage);

  /// Has the status, the method, the message and the condition estimate.
  const Report& verdict() const { return verdict_; }

  /// Solves with the unscaled A. Overwrites `b`.
  Matrix<T> solve(const MatrixRef<T>& b) const;

  Matrix<T> release() &&;

 private:
  void equilibrate(const ConstMatrixRef<T>& a, const MatrixRef<T>& storage);
  void factor_by_cholesky(const ConstMatrixRef<T>& a, Matrix<T> storage);
  void factor_by_lu(const ConstMatrixRef<T>& a, Pivoting pivoting, Matrix<T> storage);
  void factor_square_by_qr(const ConstMatrixRef<T>& a, Matrix<T> storage);
  void factor_rectangle_by_qr(const ConstMatrixRef<T>& a, Matrix<T> storage);
  void judge_condition(double rcond, double least, Status otherwise, std::string_view meaning);
  void judge_square(double rcond);
  void refuse(Status status, std::string message);

  Report verdict_;
  Scaling<T> scaling_;
  /// Adjoint if the factors are those of the adjoint.
  Op op_ = Op::none;
  std::optional<std::variant<Lu<T>, Cholesky<T>, Qr<T>>> factors_;
};

}  // namespace meshla

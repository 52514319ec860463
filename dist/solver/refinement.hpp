#pragma once

#include <functional>

#include "dist/solver/residual.hpp"

namespace meshla {

/// Solves with an approximate inverse of A, and corrects by the residual. Each column stops on its
/// own, so that its answer does not depend on the others.
template <Scalar T>
class Refinement {
 public:
  /// May overwrite its argument.
  using Inverse = std::function<Matrix<T>(const MatrixRef<T>&)>;

  using Done = std::function<bool(const Refinement&)>;

  /// The first solve, for up to Residual<T>::most_columns.
  Refinement(const ConstMatrixRef<T>& a, Real<T> a_norm, ConstMatrixRef<T> b,
             const Inverse& inverse);

  /// Corrects each column whose error is above `enough`, for as long as that halves, or until
  /// `done`.
  void run(const Inverse& inverse, int most_steps, double enough = epsilon<T>,
           const Done& done = {});

  const Matrix<T>& x() const { return x_; }
  /// b - A x
  ConstMatrixRef<T> residual() const { return residual_.vectors(); }
  const std::vector<ColumnErrors>& errors() const { return errors_; }
  int steps() const { return steps_; }

 private:
  Matrix<T> first_solve(const Inverse& inverse) const;

  ConstMatrixRef<T> b_;
  Residual<T> residual_;
  Matrix<T> x_;
  std::vector<ColumnErrors> errors_;
  int steps_ = 0;
};

}  // namespace meshla

#pragma once

#include <vector>

#include "meshla/matrix.hpp"

namespace meshla {

/// How well one column of x solves its system.
struct ColumnErrors {
  /// As `backward_error` defines it, and NaN if the column is not finite.
  double backward = 0;
  /// What refinement tries to halve: the componentwise backward error, or for least squares, where
  /// that need not be small, `backward` again.
  double to_refine = 0;
  double residual_norm = 0;
};

/// The norm of A that backward errors are relative to.
template <Scalar T>
Real<T> reference_norm(const ConstMatrixRef<T>& a);

/// Computes r = b - A x and |A| |x| + |b| in one pass over A, for a fixed number of columns.
template <Scalar T>
class Residual {
 public:
  /// More columns at once would add memory and little speed.
  static constexpr Index most_columns = 128;

  Residual(ConstMatrixRef<T> a, Real<T> a_norm, Index columns);

  /// On the host and the backend together, for a rank with this share of A.
  static double local_bytes(double local_rows, double local_cols, Index columns);

  std::vector<ColumnErrors> measure(const ConstMatrixRef<T>& x, const ConstMatrixRef<T>& b);
  /// The r of the last `measure`. The caller may overwrite it.
  MatrixRef<T> vectors() const;

 private:
  void multiply_own_part(const ConstMatrixRef<T>& x, const ConstMatrixRef<T>& b);
  std::vector<T> sum_over_process_row(View<T> part) const;
  std::vector<double> componentwise_errors(const std::vector<T>& r) const;
  std::vector<double> denominators(LineNorm which, const ConstMatrixRef<T>& x,
                                   const ConstMatrixRef<T>& b) const;
  std::vector<double> least_squares_errors(const std::vector<double>& denominators) const;
  bool is_least_squares() const { return a_.rows() > a_.cols(); }

  ConstMatrixRef<T> a_;
  double a_norm_;
  Memory storage_;
  // By the local rows of A, then by its local columns.
  View<T> r_;
  View<T> magnitudes_;
  View<T> x_;
  View<T> x_magnitudes_;
};

}  // namespace meshla

#pragma once

#include "dist/sparse/exchange.hpp"

namespace meshla {

/// A plan that copies between the columns of a dense matrix and vectors of one shape, by way of a
/// compact copy of the vector's rows on the ranks that have those of the matrix. Every call is
/// collective, and takes any columns of the matrix that it was made for.
template <Scalar T>
class DenseRows {
 public:
  DenseRows(const ConstMatrixRef<T>& a, const Vector<T>& vector);

  /// A single column goes to every sample.
  void to_vector(const ConstMatrixRef<T>& columns, Vector<T>& to);
  void from_vector(const Vector<T>& from, const MatrixRef<T>& columns);

 private:
  View<T> all() const { return {exchange_->copy(), width_ * count_, 1}; }
  /// One sample of the copy, and what turns a column into that or back.
  View<T> of_sample(Index sample) const {
    return width_ == 1 ? all() : View<T>(exchange_->copy() + sample, 1, count_, width_);
  }
  Op op() const { return width_ == 1 ? Op::none : Op::transpose; }

  Index width_;
  Index count_;
  std::optional<Exchange<T>> exchange_;
};

}  // namespace meshla

#pragma once

#include <cmath>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla {

/// The least-squares problem min |beta e1 - H y| of GMRES, kept triangular by plane rotations as
/// the Hessenberg matrix H grows.
template <Scalar T>
class HessenbergProblem {
 public:
  explicit HessenbergProblem(Real<T> beta) : rhs_{beta} {}

  /// `column` ends on the diagonal, and `below` is under that. Returns false, and leaves the column
  /// out, if it depends on the others or is not finite.
  bool add_column(std::vector<T> column, Real<T> below) {
    Real<T> size = below;
    for (const T entry : column) size += std::abs(entry);
    for (std::size_t i = 0; i < rotations_.size(); ++i)
      rotations_[i].apply(column[i], column[i + 1]);
    const Real<T> length = std::hypot(std::abs(column.back()), below);
    if (!(length > epsilon<T> * size)) return false;
    rotations_.push_back({column.back() / length, below / length});
    column.back() = length;
    columns_.push_back(std::move(column));
    rhs_.emplace_back();
    rotations_.back().apply(rhs_.end()[-2], rhs_.back());
    return true;
  }

  Real<T> residual() const { return std::abs(rhs_.back()); }

  std::vector<T> solution() const {
    std::vector<T> y(rhs_.begin(), rhs_.end() - 1);
    for (Index j = std::ssize(y) - 1; j >= 0; --j) {
      y[j] /= columns_[j][j];
      for (Index i = 0; i < j; ++i) y[i] -= columns_[j][i] * y[j];
    }
    return y;
  }

 private:
  struct Rotation {
    T cosine;
    Real<T> sine;

    void apply(T& upper, T& lower) const {
      const T rotated = conjugate(cosine) * upper + sine * lower;
      lower = cosine * lower - sine * upper;
      upper = rotated;
    }
  };

  std::vector<Rotation> rotations_;
  std::vector<std::vector<T>> columns_;
  std::vector<T> rhs_;
};

}  // namespace meshla

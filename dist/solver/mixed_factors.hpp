#pragma once

#include <variant>

#include "dist/solver/refinement.hpp"
#include "dist/solver/scaling.hpp"
#include "meshla/factorizations.hpp"
#include "meshla/solver.hpp"

namespace meshla {

/// Single-precision factors of a square double-precision matrix, and the refinement that makes up
/// for them. They can only show that they will do; what is wrong with a matrix is left for double
/// precision to say.
template <Scalar T>
class MixedFactors {
 public:
  /// By LU, or by Cholesky of the lower triangle. `a` must outlive it.
  MixedFactors(const ConstMatrixRef<T>& a, Real<T> a_norm, Method method, Pivoting pivoting);

  /// As that of ScaledFactors. Unless it is ok, they will not do.
  const Report& verdict() const { return verdict_; }

  /// Refines plainly, and where that stalls, with corrections from GMRES (Carson and Higham, 2018).
  Refinement<T> solve(const ConstMatrixRef<T>& b,
                      const typename Refinement<T>::Done& done = {}) const;

  /// Whether every column is as good as double precision would leave it.
  static bool is_accurate(const Refinement<T>& solved);

 private:
  using Single = OtherPrecision<T>;

  void factor(Pivoting pivoting);
  void probe();
  Matrix<T> apply_inverse(const MatrixRef<T>& b) const;
  /// Spends from `iterations_left`, and gives zeros once there are none.
  Matrix<T> solve_by_gmres(const MatrixRef<T>& b, Index& iterations_left) const;

  ConstMatrixRef<T> a_;
  Real<T> a_norm_;
  Report verdict_;
  Scaling<T> scaling_;
  std::optional<std::variant<Lu<Single>, Cholesky<Single>>> factors_;
};

}  // namespace meshla

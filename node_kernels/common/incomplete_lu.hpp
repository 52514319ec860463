#pragma once

#include <vector>

#include "meshla/sparse_kernels.hpp"
#include "src/array.hpp"

namespace meshla {

/// ILU(0) of a square ensemble in host memory. Of a Hermitian matrix this is L D L^H, which is
/// IC(0) where the pivots are positive. Each row waits for earlier ones, so one thread does it all.
template <Scalar T>
class IncompleteLu {
 public:
  /// A sample whose pivots are tiny, whose solves are unstable, or with `definite`, whose pivots
  /// are not positive, is factored again with a larger diagonal until none of that holds.
  IncompleteLu(const Pattern& a, std::span<const T> values, Index samples, bool definite);

  /// How far the diagonal of each sample was moved from zero, relative to the 1-norm of each row.
  const std::vector<double>& shifts() const { return shifts_; }
  double bytes() const;

  /// y = inverse(L U) x
  void solve(const T* x, T* y) const;

 private:
  /// Without the diagonal.
  struct Half {
    Array<Index> starts{0};
    Array<LocalIndex> columns{};
    Array<T> values{};
  };

  bool factor(const Pattern& a, std::span<const T> values, Index sample, Real<T> shift,
              bool definite);
  /// Which samples' factors fail to take A v back to about the size of v, in any likely units.
  std::vector<bool> unstable(const Pattern& a, std::span<const T> values) const;
  template <Index Samples>
  void substitute(const T* x, T* y) const;

  Index rows_;
  Index samples_;
  /// L has a unit diagonal.
  Half lower_;
  Half upper_;
  Array<T> inverse_pivots_;
  std::vector<double> shifts_;
};

}  // namespace meshla

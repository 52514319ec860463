#pragma once

#include "dist/krylov/preconditioner.hpp"

namespace meshla {

/// One Krylov method with one preconditioner on A x = b, run in cycles until each sample is judged.
template <Scalar T>
struct Attempt {
  SparseState<T>& a;
  const Survey<T>& survey;
  Space<T>& space;
  NearInverse<T>& m;
  Method method;
  const SolverOptions& options;

  /// Improves x, and fills in the report, of each sample that has one.
  void run(const T* b, T* x, const Each<Report*>& reports) const;
};

}  // namespace meshla

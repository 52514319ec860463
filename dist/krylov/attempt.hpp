#pragma once

#include "dist/krylov/methods.hpp"

namespace meshla {

/// How many vectors an attempt takes: a residual, its correction, and those of the method.
template <Scalar T>
Index vectors_for(Method method, const SolverOptions& options, Index rows) {
  return 2 + work_vectors<T>(method, std::min({options.restart, options.max_iterations, rows}));
}

/// One Krylov method with one preconditioner on A x = b, run in cycles until each sample is judged.
template <Scalar T>
struct Attempt {
  SparseState<T>& a;
  const Survey<T>& survey;
  Space<T>& space;
  NearInverse<T>& m;
  Method method;
  const SolverOptions& options;

  /// Improves x, and renews the report, of each sample that has one. Its fallbacks stay.
  void run(const T* b, T* x, const Each<Report*>& reports) const;
};

}  // namespace meshla

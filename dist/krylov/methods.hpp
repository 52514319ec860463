#pragma once

#include "dist/krylov/gmres.hpp"
#include "dist/krylov/preconditioner.hpp"

namespace meshla {

/// A x = r, to be solved from x = 0 for as long as the cycle runs. r has a norm near 1, and is
/// overwritten. A sample that does not run is masked by coefficients of zero.
template <Scalar T>
struct Correction {
  Space<T>& space;
  SparseProduct<T>& a;
  NearInverse<T>& m;
  Cycle& cycle;
  T* r;
  T* x;
  /// As many vectors as `work_vectors` asks for.
  View<T> work;
};

template <Scalar T>
constexpr Index work_vectors(Method method, Index restart) {
  return method == Method::cg         ? 2
         : method == Method::bicgstab ? 5
                                      : Gmres<T>::work_vectors(restart, false);
}

template <Scalar T>
void solve_correction(Method method, const Correction<T>& problem);

}  // namespace meshla

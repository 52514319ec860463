#pragma once

#include <functional>

#include "dist/krylov/cycle.hpp"
#include "dist/krylov/space.hpp"

namespace meshla {

/// One cycle of Saad and Schultz's method, preconditioned on the right, for any matrix. An
/// iteration is a product and two reductions.
template <Scalar T>
struct Gmres {
  Space<T>& space;
  Cycle& cycle;
  /// y = A x
  std::function<void(const T* x, T* y)> multiply;
  /// Returns M^-1 x, in `spare` unless it is x itself.
  std::function<const T*(const T* x, T* spare)> precondition;
  /// For an M^-1 that is not quite linear and always fills `spare`: its results are kept.
  bool flexible = false;

  static constexpr Index work_vectors(Index steps, bool flexible) {
    return steps + 1 + (flexible ? steps : 1);
  }

  /// Solves A x = r, where x comes in as zero, in as many steps as `work` has room for.
  void solve(const T* r, T* x, View<T> work) const;
};

}  // namespace meshla

#pragma once

#include <optional>
#include <string>

#include "dist/krylov/survey.hpp"
#include "meshla/solver.hpp"
#include "node_kernels/common/incomplete_lu.hpp"

namespace meshla {

/// The action of M^-1, for an M near A. It is diagonal weights, which sweeps apply on the way, or
/// else incomplete factors, which take a pass of their own.
template <Scalar T>
class NearInverse {
 public:
  /// With `definite`, M is Hermitian positive definite, as CG needs. Collective.
  NearInverse(const SparseState<T>& a, const Survey<T>& survey, Preconditioner kind, bool definite);

  /// About what one of this kind would hold on this rank.
  static double bytes_for(const SparseState<T>& a, Preconditioner kind);

  /// Null for ones.
  const T* weights() const { return weights_.data(); }

  /// Returns what gives M^-1 x once it is weighted: x itself, or `spare`, written for the purpose.
  const T* prepare(const T* x, T* spare);

  /// What is in use for a sample, and why, if that is not what was asked for.
  Preconditioner kind(Index sample) const { return kinds_[sample]; }
  const std::string& note(Index sample) const { return notes_[sample]; }
  double bytes() const { return weights_.bytes() + (factors_ ? factors_->bytes() : 0); }

 private:
  void invert_diagonal(const Survey<T>& survey, bool definite);
  void factor(const SparseState<T>& a, bool definite);

  Grid grid_;
  VectorShape shape_;
  Buffer<T> weights_;
  std::optional<IncompleteLu<T>> factors_;
  Array<T> host_copy_;
  Each<Preconditioner> kinds_;
  Each<std::string> notes_;
};

}  // namespace meshla

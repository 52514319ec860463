#pragma once

#include <functional>
#include <string>

#include "dist/krylov/space.hpp"
#include "dist/sparse/state.hpp"

namespace meshla {

/// "the matrix", or of an ensemble, "matrix 3 of 8".
std::string name_of_sample(Index sample, Index samples);

/// What is known of each sample of a square matrix before any solve.
template <Scalar T>
struct Survey {
  /// Throws an input error for entries that are not finite.
  Survey(SparseState<T>& a, Space<T>& space);

  /// This rank's share.
  Array<T> diagonal;

  /// In the infinity norm.
  Each<double> norm;
  /// How many rows on all ranks have a diagonal entry that is zero, that is not positive, or that
  /// is less than the rest of the row together.
  Each<Index> zero_diagonals;
  Each<Index> other_than_positive;
  Each<Index> not_dominant;
};

/// Whether u^H (A v) and (A u)^H v agree to half their digits, for pseudo-random u and v. That
/// takes two products on any layout, where a comparison of entries would move the whole matrix.
template <Scalar T>
Each<bool> seems_hermitian(SparseState<T>& a, Space<T>& space);

/// Calls `use` with the block in this rank's rows and columns, as a padded ensemble. Collective.
template <Scalar T>
void with_diagonal_block(const SparseState<T>& a,
                         const Given<std::function<void(const Pattern&, std::span<const T>)>>& use);

}  // namespace meshla

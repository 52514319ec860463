#pragma once

#include "dist/sparse/rows.hpp"

// Between sparse and dense matrices.
namespace meshla {

/// `to` is all zeros, and has the size and the grid of `from`.
template <Scalar T>
void copy_entries(const SparseMatrix<T>& from, Index sample, const MatrixRef<T>& to);

/// The entries that are not zero, with the rows shared out evenly.
template <Scalar T>
Rows<T> nonzero_rows(const ConstMatrixRef<T>& a);

}  // namespace meshla

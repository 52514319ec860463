#pragma once

#include <vector>

#include "meshla/sparse_kernels.hpp"
#include "tests/node_kernels/conformance.hpp"

// An ensemble is a Dense with one column here, in the order in which kernels take it.
namespace meshla::test {

/// What every backend's SparseKernels must do.
class SparseConformance : public Conformance {};

template <Scalar T>
std::vector<T> narrowed(const Dense& column) {
  std::vector<T> entries(static_cast<std::size_t>(column.rows()));
  for (Index i = 0; i < column.rows(); ++i) entries[i] = narrow<T>(column(i, 0));
  return entries;
}

}  // namespace meshla::test

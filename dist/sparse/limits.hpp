#pragma once

#include <limits>

#include "dist/call.hpp"
#include "meshla/sparse.hpp"
#include "meshla/sparse_kernels.hpp"
#include "src/fail.hpp"

namespace meshla {

inline void require_samples(Index samples) {
  require(samples >= 1 && samples <= most_samples, "an ensemble has 1 to {} samples, not {}",
          most_samples, samples);
}

inline void require_local_rows(Index rows) {
  constexpr Index most = std::numeric_limits<LocalIndex>::max();
  require(rows >= 0, "a rank cannot have {} rows", rows);
  if (rows <= most) return;
  fail(Error::Kind::resource, "a rank can work with {} rows of a vector, not {}; use more ranks",
       most, rows);
}

inline void require_partition(const Partition& partition, const Grid& grid) {
  require(partition.ranks() == grid.size(), "the partition is for {} ranks, but the grid has {}",
          partition.ranks(), grid.size());
  for (int rank = 0; rank < grid.size(); ++rank) require_local_rows(partition.rows_of(rank).size());
}

/// For x and y in y = A x.
template <Scalar T>
void require_fit(const SparseMatrix<T>& a, const Vector<T>& x, const Vector<T>& y) {
  require_one_grid(a, x, y);
  require(&x != &y, "one vector cannot be on both sides of a sparse matrix");
  require(x.size() == a.cols() && y.size() == a.rows(),
          "a {} x {} matrix does not take a vector of {} rows to one of {}", a.rows(), a.cols(),
          x.size(), y.size());
  require(x.partition() == a.col_partition() && y.partition() == a.row_partition(),
          "the vectors must have the partitions of the matrix, as those of make_x and make_y do");
  require(x.samples() == a.samples() && y.samples() == a.samples(),
          "the matrix has {} samples, but the vectors have {} and {}", a.samples(), x.samples(),
          y.samples());
}

}  // namespace meshla

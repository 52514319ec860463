#pragma once

#include <span>
#include <vector>

#include "meshla/matrix.hpp"

namespace meshla {

/// Consecutive rows for each rank of a grid, in the order of the ranks. A rank may have none.
class Partition {
 public:
  /// `starts` has each rank's first row, and then the number of rows.
  explicit Partition(std::vector<Index> starts);

  static Partition even(Index size, int ranks);
  /// From the number of rows that each rank asks for. Collective.
  static Partition of_counts(const Grid& grid, Index own_rows);

  Index size() const { return starts_.back(); }
  int ranks() const { return static_cast<int>(starts_.size()) - 1; }
  Range rows_of(int rank) const { return {starts_[rank], starts_[rank + 1]}; }
  int owner(Index row) const;

  friend bool operator==(const Partition&, const Partition&) = default;

 private:
  std::vector<Index> starts_;
};

/// The most samples in one ensemble.
inline constexpr Index most_samples = 32;

/// A distributed vector for sparse matrices, or an ensemble of such vectors. It can be moved.
template <Scalar T>
class Vector {
 public:
  /// All zeros. Throws a resource error if it does not fit in memory.
  Vector(Grid grid, Partition partition, Index samples = 1);

  const Grid& grid() const { return grid_; }
  const Partition& partition() const { return partition_; }
  Index size() const { return partition_.size(); }
  Index samples() const { return samples_; }
  Range own_rows() const { return partition_.rows_of(grid_.rank()); }

  /// This rank's rows in host memory, with the samples of each row side by side.
  void set_own(std::span<const T> entries);
  std::vector<T> own() const;

  /// The same in backend memory: a column for each row, and a row for each sample.
  View<T> local();
  View<const T> local() const;

 private:
  Grid grid_;
  Partition partition_;
  Index samples_;
  Memory storage_;
};

/// Each column of the matrix is a sample of the vector. A single column goes to every sample.
template <Scalar T>
void redistribute(const ConstMatrixRef<T>& from, Vector<T>& to);
template <Scalar T>
void redistribute(const Vector<T>& from, const MatrixRef<T>& to);

}  // namespace meshla

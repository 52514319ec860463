#pragma once

#include <optional>

#include "meshla/matrix.hpp"
#include "tests/support/guarded_array.hpp"
#include "tests/support/random.hpp"

namespace meshla::test {

/// How a test stores an operand: as a block of a matrix that has a border around it.
struct Placement {
  Layout layout{};
  Index rows_before = 0;
  Index cols_before = 0;
  Index border_after = 0;
  /// In an array of the test's, with guards, instead of storage that the matrix owns.
  bool wrapped = false;
};

std::string describe(const Placement& placement);

/// The indices below `size` that a process holds, by ScaLAPACK's rule.
std::vector<Index> indices_held(Index size, Index block, int source, int process, int processes);

/// A distributed copy of a Dense. It goes there and back without the library's own transfers.
template <Scalar T>
class Operand {
 public:
  Operand(const Grid& grid, const Dense& contents, const Placement& placement, Wide border);

  MatrixRef<T> ref() const { return matrix_->block(rows_, cols_); }
  /// Collective. Fails the test if the border or a guard has changed.
  Dense read() const;
  /// Fails the test if anything on this rank has changed.
  void expect_unchanged() const;

 private:
  Dense share_of(const Dense& whole) const;
  Dense download() const;

  Range rows_;
  Range cols_;
  Dense with_border_;
  std::vector<Index> own_rows_;
  std::vector<Index> own_cols_;
  std::optional<GuardedArray<T>> array_;
  std::optional<Matrix<T>> matrix_;
};

}  // namespace meshla::test

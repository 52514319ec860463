#pragma once

#include <future>
#include <memory>
#include <string_view>

#include "meshla/matrix.hpp"

// docs/transpose.md describes these, and Matrix::transpose_in_place.
namespace meshla {

/// A new matrix that holds op(a), with `layout_of(a)`.
template <Scalar T>
Matrix<T> transposed(const ConstMatrixRef<T>& a, Op op = Op::transpose);

/// y = alpha op(x) + beta y, on one grid. Where beta is zero y is not read, and where alpha is zero
/// x is not.
template <Scalar T>
void add_transposed(Given<T> alpha, Op op, const ConstMatrixRef<T>& x, Given<T> beta,
                    const MatrixRef<T>& y);

/// A block size with which the ranks have about equal shares, both of a rows x cols matrix and of
/// its transpose. A rank whose share grows needs more memory.
Index balanced_block(const Grid& grid, Index rows, Index cols);

/// As Matrix::wrap, for an array that holds this rank's entries row by row with no gaps, as C and
/// NumPy do. The array is reordered in place.
template <Scalar T>
Matrix<T> adopt_row_major(const Grid& grid, Index rows, Index cols, const Layout& layout, T* local);

/// Ends a wrapped matrix that has no gaps between its columns, and leaves its array row by row.
template <Scalar T>
void release_row_major(Matrix<T>&& a);

/// Transposes arrays in host memory in the background, one at a time, on a backend of its own. It
/// needs no MPI, and any thread may call it.
class AsyncTransposer {
 public:
  explicit AsyncTransposer(std::string_view backend, int threads = 1);
  /// Nothing else may use this backend's queues.
  explicit AsyncTransposer(std::shared_ptr<Backend> backend);

  /// Host memory that the backend transfers fastest.
  Memory allocate(std::size_t bytes) const;

  /// The column-major rows x cols array becomes op(itself), and is out of bounds until the future
  /// is ready. That waits when it is destroyed. Its `get` throws if the backend lacks the memory,
  /// and the array is then unchanged.
  template <Scalar T>
  [[nodiscard]] std::future<void> submit(T* entries, Index rows, Index cols,
                                         Op op = Op::transpose) const;

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;
};

}  // namespace meshla

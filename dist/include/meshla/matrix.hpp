#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "meshla/axis.hpp"
#include "meshla/grid.hpp"

namespace meshla {

/// ScaLAPACK's MB, NB, RSRC and CSRC. A block size of 0 asks for the tuned one.
struct Layout {
  Index row_block = 0;
  Index col_block = 0;
  int source_row = 0;
  int source_col = 0;
};

/// A distributed matrix, or a block of one, to read. Like a span, it owns no entries.
template <Scalar T>
class ConstMatrixRef {
 public:
  ConstMatrixRef(Grid grid, const Axis& rows, const Axis& cols, View<const T> local)
      : grid_(std::move(grid)), row_axis_(rows), col_axis_(cols), local_(local) {}

  const Grid& grid() const { return grid_; }
  const Axis& row_axis() const { return row_axis_; }
  const Axis& col_axis() const { return col_axis_; }
  Index rows() const { return row_axis_.size(); }
  Index cols() const { return col_axis_.size(); }
  bool empty() const { return rows() == 0 || cols() == 0; }

  /// This rank's entries, in backend memory.
  View<const T> local() const { return local_; }

  /// Turns a mask on the matrix into the mask on `local()`.
  Mask local_mask(const Mask& mask) const {
    IndexMap rows = row_axis_.map();
    IndexMap cols = col_axis_.map();
    rows.first += mask.rows.first;
    cols.first += mask.cols.first;
    return {mask.lowest, mask.highest, rows, cols};
  }

  /// Throws an input error if the block does not lie within the matrix.
  ConstMatrixRef block(Range rows, Range cols) const;
  ConstMatrixRef row_block(Range rows) const { return block(rows, {0, cols()}); }
  ConstMatrixRef col_block(Range cols) const { return block({0, rows()}, cols); }

 private:
  Grid grid_;
  Axis row_axis_;
  Axis col_axis_;
  View<const T> local_;
};

/// A distributed matrix, or a block of one, to read and write.
template <Scalar T>
class MatrixRef : public ConstMatrixRef<T> {
 public:
  MatrixRef(Grid grid, const Axis& rows, const Axis& cols, View<T> local)
      : ConstMatrixRef<T>(std::move(grid), rows, cols, local) {}

  View<T> local() const {
    const View<const T> own = ConstMatrixRef<T>::local();
    return {const_cast<T*>(own.data()), own.rows(), own.cols(), own.ld()};
  }

  MatrixRef block(Range rows, Range cols) const {
    return MatrixRef(ConstMatrixRef<T>::block(rows, cols));
  }
  MatrixRef row_block(Range rows) const { return block(rows, {0, this->cols()}); }
  MatrixRef col_block(Range cols) const { return block({0, this->rows()}, cols); }

 private:
  explicit MatrixRef(ConstMatrixRef<T> writable) : ConstMatrixRef<T>(std::move(writable)) {}
};

/// A matrix in ScaLAPACK's 2D block-cyclic layout. It can be moved; `clone` copies it.
template <Scalar T>
class Matrix : public MatrixRef<T> {
 public:
  /// All zeros. Throws a resource error if it does not fit in memory.
  Matrix(const Grid& grid, Index rows, Index cols, const Layout& layout = {});

  /// Works in the caller's column-major array, in backend memory, which must outlive the matrix.
  /// `capacity` is how many entries of the array `transpose_in_place` may overwrite. The default,
  /// 0, allows it only the matrix's own entries, and then only if no gaps lie between the columns.
  static Matrix wrap(const Grid& grid, Index rows, Index cols, const Layout& layout, T* local,
                     Index ld, Index capacity = 0);

  /// The bytes that the constructor would allocate on this rank.
  static double local_bytes(const Grid& grid, Index rows, Index cols, const Layout& layout = {});

  /// Becomes op(itself) without a second copy, on the same grid with the same `layout_of`, and with
  /// no gaps between its local columns. References to it, and to blocks of it, are then invalid.
  /// Throws, with the entries unchanged, if a wrapped array is too small or memory runs out.
  void transpose_in_place(Op op = Op::transpose);

 private:
  Matrix(MatrixRef<T> entries, Index capacity);

  /// Makes the storage hold at least `entries`, on this rank alone, and keeps the matrix.
  void reserve(Index entries);

  /// Empty if the matrix wraps an array.
  std::optional<Memory> storage_;
  /// The entries that there is room for, from the first local one on.
  Index capacity_ = 0;
};

/// The block sizes of `a`, and the processes that hold its first entry.
template <Scalar T>
Layout layout_of(const ConstMatrixRef<T>& a) {
  return {a.row_axis().block(), a.col_axis().block(), a.row_axis().owner(0), a.col_axis().owner(0)};
}

/// A copy of `a` with `layout_of(a)`.
template <Scalar T>
Matrix<T> clone(const ConstMatrixRef<T>& a);

/// to = op(from), between any layouts, and grids with the same backend and ranks in the same order.
template <Scalar T>
void redistribute(const ConstMatrixRef<T>& from, const MatrixRef<T>& to, Op op = Op::none);

/// to = from, between grids on any of the ranks of `all`. A rank passes nothing for a matrix whose
/// grid it is not in.
template <Scalar T>
void redistribute_within(const Grid& all, const std::optional<ConstMatrixRef<T>>& from,
                         const std::optional<MatrixRef<T>>& to);

/// Sets each entry of `a` to entry(row, column). Each rank computes only its own.
template <Scalar T>
void set_entries(const MatrixRef<T>& a, const Given<std::function<T(Index, Index)>>& entry);

/// Gives every rank the whole of `a`, column by column, in host memory: for vectors and small
/// results.
template <Scalar T>
std::vector<T> gather(const ConstMatrixRef<T>& a);

}  // namespace meshla

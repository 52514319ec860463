#pragma once

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

// Moving entries between layouts. Inside the library an axis may be over either direction of the
// grid or over nothing, and a matrix is replicated along any direction that neither axis is over.
// When all its operands are replicated along a direction, an operation involves only the ranks of
// one line across it, and the other lines need not call it.
namespace meshla {

/// A matrix in the lane's scratch memory, contiguous on each rank.
template <Scalar T>
MatrixRef<T> temporary(Lane& lane, const Grid& grid, const Axis& rows, const Axis& cols) {
  return {grid, rows, cols, lane.scratch.take<T>(rows.local_size(), cols.local_size())};
}

/// A local array that is the same on every rank, as a matrix.
template <Scalar T>
MatrixRef<T> replicated(const Grid& grid, View<T> a) {
  return {grid, Axis::replicated(a.rows()), Axis::replicated(a.cols()), a};
}

/// A leading dimension of an odd number of the backend's lines: columns are aligned, and do not
/// compete for the same cache sets.
template <Scalar T>
Index padded_ld(const Grid& grid, Index rows) {
  const Index line = grid.backend().column_alignment() / Index{sizeof(T)};
  if (rows <= 4 * line) return std::max<Index>(rows, 1);
  const Index lines = ceil_div(rows, line) | 1;
  // Near a whole number of pages apart, loads are mistaken for stores to the next column, and wait.
  // The result never falls as `rows` grows, so room for a tall block holds a shorter one.
  const Index past_pages = (lines + 1) % 64;
  return (lines >= 255 && past_pages < 6 ? lines + 6 - past_pages : lines) * line;
}

/// Calls visit(rows, cols) on tiles that cover `a` and `b`, two matrices of one size, such that no
/// rank holds more than a piece of either. The tiles are the same on every rank.
void for_each_tile(const GridState& grid, const Axis& a_rows, const Axis& a_cols,
                   const Axis& b_rows, const Axis& b_cols,
                   const std::function<void(Range, Range)>& visit);

/// to = op(from)
template <Scalar T>
void transfer(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to, Op op = Op::none);

/// As `transfer`, for a call that all ranks of the grid make. A large transposition then passes
/// through the outboxes.
template <Scalar T>
void transfer_on_all_ranks(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
                           Op op);

/// Each rank's process on the row axis and on the column axis of a matrix, or -1 if it has no part.
using Seats = std::vector<std::pair<int, int>>;

/// to = from, for matrices that are not laid out by their grid's own shape.
template <Scalar T>
void transfer(Lane& lane, const ConstMatrixRef<T>& from, const Seats& from_seats,
              const MatrixRef<T>& to, const Seats& to_seats);

/// The rank that holds all of `a`, as its row and column, if there is one. Along a direction in
/// which `a` is replicated, that is -1.
template <Scalar T>
std::optional<std::pair<int, int>> sole_holder(const ConstMatrixRef<T>& a) {
  if (!a.row_axis().has_one_owner() || !a.col_axis().has_one_owner()) return std::nullopt;
  const auto along = [&](Over over) {
    for (const Axis* axis : {&a.row_axis(), &a.col_axis()}) {
      if (axis->over() == over && axis->processes() > 1) return axis->owner(0);
    }
    return -1;
  };
  return std::pair(along(Over::grid_rows), along(Over::grid_cols));
}

/// Whether an operation on these needs no messages at all.
template <class First, class... Others>
bool held_together(const First& first, const Others&... others) {
  const auto holder = sole_holder(first);
  return holder && ((holder == sole_holder(others)) && ...);
}

/// An axis of `size` indices that are all where the first index of `axis` is.
inline Axis at_start_of(const Axis& axis, Index size) { return axis.all_on(axis.owner(0), size); }

/// The entries of `a` on these axes: `a` itself if it has them already, or else a temporary.
template <class Matrix>
Matrix aligned(Lane& lane, const Matrix& a, const Axis& rows, const Axis& cols) {
  if (a.row_axis().aligned_with(rows) && a.col_axis().aligned_with(cols)) return a;
  using T = std::remove_cvref_t<decltype(*a.local().data())>;
  MatrixRef<T> copy = temporary<T>(lane, a.grid(), rows, cols);
  transfer(lane, a, copy);
  return copy;
}

/// Runs change(local view) on the entries of `a` as they lie on these axes, and brings the result
/// back. Returns that view, which is a temporary or part of `a`.
template <Scalar T, class Change>
View<T> change_aligned(Lane& lane, const MatrixRef<T>& a, const Axis& rows, const Axis& cols,
                       Change change) {
  const MatrixRef<T> moved = aligned(lane, a, rows, cols);
  change(moved.local());
  if (!a.row_axis().aligned_with(rows) || !a.col_axis().aligned_with(cols))
    transfer(lane, moved, a);
  return moved.local();
}

}  // namespace meshla

#pragma once

#include <algorithm>
#include <type_traits>

#include "meshla/scalar.hpp"

namespace meshla {

/// The indices begin, ..., end - 1.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  friend constexpr bool operator==(Range, Range) = default;
};

constexpr Range intersect(Range a, Range b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

/// Calls `visit` with consecutive pieces of `whole`, each at most `width` long.
template <class Visit>
constexpr void for_each_piece(Range whole, Index width, Visit visit) {
  for (Index begin = whole.begin; begin < whole.end; begin += width) {
    visit(Range{begin, std::min(whole.end, begin + width)});
  }
}

/// How an operand enters an operation. For real scalars, adjoint is transpose.
enum class Op { none, transpose, adjoint };
enum class Side { left, right };
enum class Uplo { lower, upper };
/// A unit diagonal is taken as ones and never read.
enum class Diagonal { stored, unit };
enum class Pivoting { partial, none };
enum class Direction { forward, backward };

/// Says how to read a square matrix as a triangular operand. The other half is never read.
struct Triangle {
  Uplo uplo = Uplo::lower;
  Op op = Op::none;
  Diagonal diagonal = Diagonal::stored;

  /// Whether the operand is lower triangular once `op` is applied.
  constexpr bool acts_as_lower() const { return (uplo == Uplo::lower) == (op == Op::none); }
};

/// A column-major array in one rank's memory, not owned.
template <class T>
class View {
 public:
  constexpr View() = default;
  constexpr View(T* data, Index rows, Index cols, Index ld)
      : data_(data), rows_(rows), cols_(cols), ld_(ld) {}
  constexpr View(T* data, Index rows, Index cols)
      : View(data, rows, cols, std::max<Index>(rows, 1)) {}

  // NOLINTNEXTLINE(google-explicit-constructor): as T* converts to const T*.
  constexpr operator View<const T>() const { return {data_, rows_, cols_, ld_}; }

  constexpr T* data() const { return data_; }
  constexpr Index rows() const { return rows_; }
  constexpr Index cols() const { return cols_; }
  /// The distance between columns, in elements.
  constexpr Index ld() const { return ld_; }
  constexpr Index size() const { return rows_ * cols_; }
  constexpr bool empty() const { return rows_ == 0 || cols_ == 0; }
  constexpr bool contiguous() const { return rows_ == ld_ || cols_ <= 1; }

  constexpr T* column(Index j) const { return data_ + j * ld_; }
  constexpr T& operator()(Index i, Index j) const { return data_[i + j * ld_]; }

  constexpr View block(Range rows, Range cols) const {
    T* const first = rows.empty() || cols.empty() ? data_ : column(cols.begin) + rows.begin;
    return {first, rows.size(), cols.size(), ld_};
  }
  constexpr View row_block(Range rows) const { return block(rows, {0, cols_}); }
  constexpr View col_block(Range cols) const { return block({0, rows_}, cols); }

 private:
  T* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index ld_ = 1;
};

/// A parameter that takes T from the other arguments, so that conversions apply to it.
template <class T>
using Given = std::type_identity_t<T>;

/// A read-only view, as a parameter.
template <class T>
using Input = Given<View<const T>>;

/// The shape and the blocks of op(a), for local and distributed views. Blocks stay as stored.
template <class Matrix>
constexpr Index op_rows(Op op, const Matrix& a) {
  return op == Op::none ? a.rows() : a.cols();
}

template <class Matrix>
constexpr Index op_cols(Op op, const Matrix& a) {
  return op == Op::none ? a.cols() : a.rows();
}

template <class Matrix>
constexpr auto op_block(Op op, const Matrix& a, Range rows, Range cols) {
  return op == Op::none ? a.block(rows, cols) : a.block(cols, rows);
}

}  // namespace meshla

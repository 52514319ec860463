#pragma once

#include "meshla/backend.hpp"
#include "meshla/sparse_kernels.hpp"
#include "meshla/sunway/cpe.hpp"

namespace meshla::sunway {

/// An entry and its row: a candidate for a pivot.
template <Scalar T>
struct Candidate {
  static constexpr Index none = std::numeric_limits<Index>::max();

  T value{};
  Index row = none;

  /// By |re| + |im|, as LAPACK pivots. The first of equals wins, and a NaN never beats a number.
  bool beats(const Candidate& other) const {
    return size() > other.size() || (size() == other.size() && row < other.row);
  }

 private:
  Real<T> size() const {
    const Real<T> sum = std::abs(std::real(value)) + std::abs(std::imag(value));
    return row == none || !(sum >= 0) ? -1 : sum;
  }
};

/// An index into an array in a scratchpad.
using TileIndex = std::uint16_t;

/// Sparse rows of one length. Each column of `columns` belongs to one of `rows`, and `values` is an
/// ensemble in the order of `columns`.
template <Scalar T>
struct EqualRows {
  Local<TileIndex> rows;
  Local<TileIndex> columns;
  Local<T> values;
};

/// A CPE's arithmetic on its own scratchpad. Each call checks its operands against pending
/// transfers, runs a SIMD kernel of the host, and charges its cost to modelled time. Those with a
/// namesake in Kernels or SparseKernels do as it does.
template <Scalar T>
class Tiles {
 public:
  using Tile = const Local<T>&;

  explicit Tiles(Cpe& cpe);

  void fill(T value, Tile a, const Mask& mask = {}, Where where = Where::here());
  void copy(Op op, Tile from, Tile to, const Mask& mask = {}, Where where = Where::here());
  void convert(const Local<OtherPrecision<T>>& from, Tile to, Where where = Where::here());
  void add(T alpha, Tile x, T beta, Tile y, const Mask& mask = {}, Where where = Where::here());
  void map(Entrywise f, Tile from, Tile to, const Mask& mask = {}, Where where = Where::here());
  /// Empty factors stand for ones.
  void scale(const Local<Real<T>>& row_factors, const Local<Real<T>>& col_factors, Tile a,
             Where where = Where::here());
  void line_norms(LineNorm norm, Lines lines, Tile a, const Mask& mask, const Local<Real<T>>& norms,
                  Where where = Where::here());
  void gemm(T alpha, Op op_a, Tile a, Op op_b, Tile b, T beta, Tile c, Where where = Where::here());
  /// c = a op(b) + beta c, for an `a` in panels of `height` rows: each is a contiguous array, right
  /// after the one above it.
  void gemm_of_panels(Tile a, Index height, Op op_b, Tile b, T beta, Tile c,
                      Where where = Where::here());
  void trsm(Side side, Triangle triangle, Tile a, Tile b, Where where = Where::here());
  void trmm(Side side, Triangle triangle, Tile a, Tile b, Where where = Where::here());

  /// Step i swaps row i of `a` with row rows[i]. Past its end, rows are the columns of `others`.
  void swap_rows(const Local<Index>& rows, Direction direction, Tile a, Tile others,
                 Where where = Where::here());

  /// a -= x y^T, for columns x and y.
  void subtract_outer_product(Tile x, Tile y, Tile a, Where where = Where::here());
  /// sums = the sum of the columns of `a`.
  void sum_columns(Tile a, Tile sums, Where where = Where::here());
  /// These three are for one column.
  void divide(Tile x, T divisor, Where where = Where::here());
  Real<T> norm(Tile x, Where where = Where::here());
  Candidate<T> largest(Tile x, Where where = Where::here());
  Candidate<T> best(const Local<Candidate<T>>& candidates, Where where = Where::here());

  /// Each column of these operands is an ensemble. Empty weights stand for ones.
  void update(PerSample<T> alpha, Tile weights, Tile x, PerSample<T> beta, Tile y,
              Where where = Where::here());
  void combine(PerSample<T> alpha, Tile a, Tile x, PerSample<T> beta, Tile y,
               Where where = Where::here());
  void inner_products(PerSample<T> alpha, Tile a, Tile x, PerSample<T> beta, Tile y,
                      Where where = Where::here());
  /// y += a x
  void add_sparse_product(Index samples, const EqualRows<T>& a, Tile x, Tile y,
                          Where where = Where::here());

  T quotient(T dividend, T divisor);
  Real<T> square_root(Real<T> x);
  /// sqrt(|x|^2 + y^2), with no needless overflow or underflow.
  Real<T> hypotenuse(T x, Real<T> y);

 private:
  /// As those of Cpe, for views that end with the call.
  template <class Entry>
  View<const Entry> read(const Local<Entry>& a, Where where) {
    return cpe_.view(a, false, where);
  }
  template <class Entry>
  View<Entry> write(const Local<Entry>& a, Where where) {
    return cpe_.view(a, true, where);
  }

  /// The vectors that the columns of an array fill, partial ones included.
  double vectors(Index rows, Index cols) const;
  /// One pass of `cycles` for each vector, or element by element along a row.
  double pass(Tile a, double cycles) const;
  double triangular_cycles(Side side, Triangle triangle, Tile b, bool solve) const;
  void charge(double cycles);
  void check_shapes(bool fit, const char* operation, Where where) const;

  Cpe& cpe_;
  Queue& host_;
  Kernels<T>& kernels_;
};

}  // namespace meshla::sunway

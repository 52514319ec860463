#pragma once

#include <cstddef>
#include <span>

#include "meshla/mask.hpp"
#include "meshla/view.hpp"

namespace meshla {

/// `length` consecutive indices of a source, and where they go.
struct Run {
  Index from = 0;
  Index to = 0;
  Index length = 0;
};

/// Row interchanges in LAPACK's form, in backend memory: step j swaps row j with row
/// `rows[j] - origin` of the view that they apply to.
struct Pivots {
  Index* rows = nullptr;
  Index count = 0;
  Index origin = 0;

  /// Some of the steps, for the block of the view that starts at row `steps.begin`.
  constexpr Pivots sub(Range steps) const {
    return {rows + steps.begin, steps.size(), origin + steps.begin};
  }
};

/// Where a factorization records a breakdown, in backend memory, so that it need not be waited
/// for. A breakdown in column j of the view lowers `*column` to `origin + j`.
struct Breakdown {
  static constexpr Index none = std::numeric_limits<Index>::max();

  Index* column = nullptr;
  Index origin = 0;

  constexpr Breakdown from(Index j) const { return {column, origin + j}; }
};

/// Single for double, and double for single.
template <Scalar T, class R = std::conditional_t<std::same_as<Real<T>, float>, double, float>>
using OtherPrecision = std::conditional_t<Complex<T>, std::complex<R>, R>;

enum class Entrywise { magnitude, real_part };
enum class Lines { rows, cols };
enum class LineNorm { max, one, two };

/// What a backend computes, for one scalar type, on one queue.
///
/// Views and pointers are in backend memory and may be empty; spans are in host memory, and are
/// read before the call returns. Outputs do not overlap inputs unless a kernel says so. Where beta
/// is zero the output is not read, and where alpha is zero the inputs are not.
template <Scalar T>
class Kernels {
 public:
  virtual ~Kernels() = default;

  virtual void fill(T value, View<T> a, const Mask& mask) = 0;

  /// to = op(from), bit for bit. The mask is on `to`.
  virtual void copy(Op op, View<const T> from, View<T> to, const Mask& mask) = 0;

  /// to = from, rounded to the nearest. What is too large becomes infinite.
  virtual void convert(View<const OtherPrecision<T>> from, View<T> to) = 0;

  /// Copies the entries that lie in both a row run and a column run.
  virtual void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                         View<T> to) = 0;

  /// The bytes of workspace for transposing in place a view with these dimensions.
  virtual Index transposition_workspace(Index rows, Index cols, Index ld) const = 0;

  /// Leaves op(a), bit for bit and with no gaps between its columns, at `a.data()`. The op is not
  /// `none`. All ld * cols entries may be overwritten. `workspace` is aligned as by `allocate`.
  virtual void transpose_in_place(Op op, View<T> a, std::byte* workspace) = 0;

  /// y = alpha x + beta y
  virtual void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) = 0;

  /// to = f(from), entry by entry. The two may be the same view.
  virtual void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) = 0;

  /// a(i, j) = a(i, j) * row_factors[i] * col_factors[j]. A null pointer stands for ones.
  virtual void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) = 0;

  /// The norm of each row or column, over the entries in the mask. A NaN gives a NaN, and nothing
  /// overflows or underflows unless the result does.
  virtual void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                          Real<T>* norms) = 0;

  /// c = alpha op_a(a) op_b(b) + beta c
  virtual void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
                    const Mask& mask) = 0;

  /// b = inverse(A) b or b inverse(A), where A is `a` read as `triangle`.
  virtual void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) = 0;

  /// b = A b or b A, where A is `a` read as `triangle`.
  virtual void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) = 0;

  virtual void swap_rows(Pivots pivots, Direction direction, View<T> a) = 0;

  /// LU of any shape, stored and pivoted as LAPACK's getrf does; `pivots.count` is the shorter
  /// side. A zero pivot is a breakdown, after which the work goes on. Pivots are in range for any
  /// input.
  virtual void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) = 0;

  /// Cholesky in one triangle, as LAPACK's potrf. A pivot that is not positive, or is NaN, is a
  /// breakdown, and leaves the columns from there on undefined.
  virtual void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) = 0;

  /// Householder QR of a panel with at least as many rows as columns: (I - v t v^H) [r; 0]. `v`
  /// comes in as the panel and leaves as LAPACK's reflectors. The diagonal of `t` is LAPACK's tau.
  /// All three are written out in full, with their ones and zeros, so that gemm can take them.
  virtual void qr(View<T> v, View<T> r, View<T> t) = 0;
};

}  // namespace meshla

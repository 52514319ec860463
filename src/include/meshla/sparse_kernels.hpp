#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "meshla/view.hpp"

// An ensemble holds the same entry of several samples side by side: entry i of sample s is at
// i * samples + s. An ordinary vector or matrix is an ensemble of one sample.
namespace meshla {

/// The numbers of samples that kernels take.
inline constexpr std::array<Index, 5> ensemble_widths{1, 4, 8, 16, 32};

/// An index into one rank's share of a vector.
using LocalIndex = std::int32_t;

struct VectorShape {
  Index rows = 0;
  Index samples = 1;

  constexpr Index size() const { return rows * samples; }
};

/// One coefficient for each sample, in host memory, read before the call returns. Where one is
/// zero, what it multiplies counts as zero even if it is NaN. That is how a sample is masked.
template <Scalar T>
using PerSample = std::span<const T>;

/// Compressed rows in host memory. Columns ascend within a row, without repeats.
struct Pattern {
  Index cols = 0;
  /// One more than there are rows. The first need not be 0: they index `columns` and the values.
  std::span<const Index> starts;
  std::span<const LocalIndex> columns;

  constexpr Index rows() const { return std::ssize(starts) - 1; }
  constexpr Index entries() const { return starts.back() - starts.front(); }
  constexpr Range row(Index i) const { return {starts[i], starts[i + 1]}; }
};

/// An inner product that a sparse product takes on the way: sums[s] += with^H (A x) in sample s.
template <Scalar T>
struct Probe {
  const T* with = nullptr;
  T* sums = nullptr;
};

/// One rank's sparse matrix, in the layout that suits a backend. It works on the queue whose
/// kernels made it, and must not outlive that.
template <Scalar T>
class SparseBlock {
 public:
  virtual ~SparseBlock() = default;

  /// `pattern` is the one that was analysed, and `values` is an ensemble in its order, in host
  /// memory. Both are read before the call returns.
  virtual void set_values(const Pattern& pattern, std::span<const T> values) = 0;

  /// y = alpha A x + beta y. An entry of x reaches only the rows that have an entry in its column,
  /// and y is not read if beta is zero. `probe` is skipped if its pointers are null.
  virtual void multiply(T alpha, const T* x, T beta, T* y, Probe<T> probe) = 0;

  /// The memory that it holds.
  virtual Index bytes() const = 0;
};

/// y = alpha (weights x) + beta y, entry by entry. Null weights are ones, and x may be y.
template <Scalar T>
struct Update {
  PerSample<T> alpha;
  const T* x = nullptr;
  PerSample<T> beta;
  T* y = nullptr;
  const T* weights = nullptr;
};

/// x^H (weights y) in each sample. Null weights are ones.
template <Scalar T>
struct Dot {
  const T* x = nullptr;
  const T* y = nullptr;
  const T* weights = nullptr;
};

/// What a backend computes for sparse products and Krylov methods, for one scalar type on one
/// queue. Pointers and views are in backend memory, with no alignment beyond their type's, and may
/// be empty. Sums are taken in an order that only the shape and the number of threads decide.
template <Scalar T>
class SparseKernels {
 public:
  static constexpr Index most_updates = 3;
  static constexpr Index most_dots = 3;

  virtual ~SparseKernels() = default;

  /// The values are undefined until they are set. Throws a resource error if memory runs out.
  virtual std::unique_ptr<SparseBlock<T>> analyse(const Pattern& pattern, Index samples) = 0;

  /// to[k] = from[indices[k]] for each of the rows of `shape`.
  virtual void gather(VectorShape shape, const LocalIndex* indices, const T* from, T* to) = 0;

  /// to[indices[k]] += from[k] for each of the rows of `shape`. No index is repeated.
  virtual void scatter_add(VectorShape shape, const LocalIndex* indices, const T* from, T* to) = 0;

  /// The updates in turn and then the dots, in one pass over memory. Two vectors are the same or
  /// do not overlap. `sums` becomes an ensemble with a row for each dot.
  virtual void sweep(VectorShape shape, std::span<const Update<T>> updates,
                     std::span<const Dot<T>> dots, T* sums) = 0;

  /// y = alpha A x + beta y in each sample. Each column of `a`, and y, is an ensemble of `shape`; x
  /// is one with a row for each column.
  virtual void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                       PerSample<T> beta, T* y) = 0;

  /// y = alpha A^H x + beta y in each sample, where now x has `shape`.
  virtual void inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                              PerSample<T> beta, T* y) = 0;
};

}  // namespace meshla

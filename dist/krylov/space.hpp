#pragma once

#include <initializer_list>
#include <vector>

#include "dist/sparse/product.hpp"

namespace meshla {

/// A value for each sample, padding included.
template <class Value>
using Each = std::vector<Value>;

/// The vectors of a Krylov method, as pointers to this rank's share of them. What
/// a call returns is over all ranks, and the same on each.
template <Scalar T>
class Space {
 public:
  /// `own` is this rank's share of `rows`.
  Space(Grid grid, VectorShape own, Index rows);

  const Grid& grid() const { return grid_; }
  VectorShape shape() const { return shape_; }
  Index width() const { return shape_.samples; }
  double bytes() const { return storage_.bytes(); }
  double bytes_for(Index vectors) const {
    return static_cast<double>(vectors) * static_cast<double>(ld()) * sizeof(T);
  }

  /// value(s) for each sample.
  template <class Value>
  auto each(Value value) const {
    Each<decltype(value(0))> values(width());
    for (Index s = 0; s < width(); ++s) values[s] = value(s);
    return values;
  }
  PerSample<T> zero() const { return zero_; }
  PerSample<T> one() const { return one_; }

  /// Room for this many vectors, as columns. Earlier ones are gone.
  View<T> vectors(Index count);

  /// y = A x, returning with^H y.
  Each<T> multiply_and_dot(SparseProduct<T>& a, const T* x, T* y, const T* with);

  /// The updates and then the dots, in one pass and one reduction.
  std::vector<Each<T>> sweep(std::initializer_list<Update<T>> updates,
                             std::initializer_list<Dot<T>> dots = {});
  Update<T> copy(const T* from, T* to) const { return {one(), from, zero(), to}; }
  Update<T> clear(T* x) const { return {zero(), x, zero(), x}; }

  /// basis^H x, and y += sign basis coefficients. Each column has an ensemble of coefficients.
  std::vector<T> inner_products(View<const T> basis, const T* x);
  void combine(PerSample<T> sign, View<const T> basis, std::span<const T> coefficients, T* y);

  /// Unlike a dot, it neither overflows nor underflows.
  Each<double> norm(LineNorm kind, const T* x);

 private:
  Queue& queue() const { return grid().backend().queue(); }
  SparseKernels<T>& kernels() const { return queue().template sparse_kernels<T>(); }
  Index ld() const;
  std::vector<T> summed(Index rows);

  Grid grid_;
  VectorShape shape_;
  Index rows_;
  Each<T> zero_;
  Each<T> one_;
  Buffer<T> storage_;
  Index count_ = 0;
  /// An ensemble with a row for each vector, and a few more.
  Buffer<T> small_;
};

}  // namespace meshla

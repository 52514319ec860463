#pragma once

#include <span>

#include "dist/transfer.hpp"

namespace meshla {

/// The namesakes of Kernels<T> for distributed matrices, on one lane. They check no arguments, and
/// need no more workspace than the standing pieces.
template <Scalar T>
class Operations {
 public:
  using Source = const ConstMatrixRef<T>&;
  using Target = const MatrixRef<T>&;

  explicit Operations(Lane& lane) : lane_(lane) {}

  void add(T alpha, Source x, T beta, Target y, const Mask& mask);
  void gemm(T alpha, Op op_a, Source a, Op op_b, Source b, T beta, Target c, const Mask& mask);
  void trsm(Side side, Triangle triangle, Source a, Target b);
  void trmm(Side side, Triangle triangle, Source a, Target b);

  /// The pivots are the same on all ranks that take part.
  void swap_rows(Pivots pivots, Direction direction, Target a);
  /// Rows or columns, with pivots in host memory that count from the first one of `a`.
  void swap(Lines lines, std::span<const Index> pivots, Direction direction, Target a);

  /// Kernels::gemm, in chunks for as long as the lane has messages to keep moving.
  void local_gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
                  const Mask& mask);

 private:
  Lane& lane_;
};

}  // namespace meshla

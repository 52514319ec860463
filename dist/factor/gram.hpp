#pragma once

#include <algorithm>
#include <cmath>

#include "dist/lane.hpp"

namespace meshla {

/// A tall local block as Q times a triangle, by Cholesky of its Gram matrix. That takes products
/// alone, and half the arithmetic of Householder's method when Q is wanted.
///
/// Q's loss of orthogonality is the rounding in the Gram matrix over its least eigenvalue, with
/// columns scaled to length 1. So that eigenvalue is checked: a small one takes a second pass
/// (CholeskyQR2), and a tiny one is refused.
template <Scalar T>
class GramQr {
 public:
  /// Takes three squares from the lane's scratch memory.
  GramQr(Lane& lane, View<T> x)
      : lane_(lane),
        kernels_(lane.kernels<T>()),
        x_(x),
        triangle_(lane.scratch.take<T>(x.cols(), x.cols())),
        last_(lane.scratch.take<T>(x.cols(), x.cols())) {}

  /// If this fails, the block still holds its columns.
  bool factor() {
    if (!take_gram_matrix(last_)) return false;
    if (eigenvalues_exceed(harmless, last_)) {
      cholesky(last_);
      kernels_.copy(Op::none, last_, triangle_, {});
      return true;
    }
    if (!eigenvalues_exceed(std::sqrt(epsilon<T>), last_)) return false;
    cholesky(last_);
    kernels_.copy(Op::none, last_, triangle_, {});
    kernels_.trsm(Side::right, upper, triangle_, x_);
    if (!take_gram_matrix(last_) || !eigenvalues_exceed(harmless, last_)) {
      kernels_.trmm(Side::right, upper, triangle_, x_);
      return false;
    }
    cholesky(last_);
    kernels_.trmm(Side::left, upper, last_, triangle_);
    return true;
  }

  /// Upper, with its zeros written out. The caller may replace it by another such triangle.
  View<T> triangle() const { return triangle_; }

  /// Replaces the block by Q times the triangle.
  void expand() {
    kernels_.trsm(Side::left, upper, last_, triangle_);
    kernels_.trmm(Side::right, upper, triangle_, x_);
  }

 private:
  static constexpr Triangle upper{Uplo::upper};
  static constexpr Real<T> harmless = 0.25;

  static View<T> diagonal_of(View<T> a) { return {a.data(), 1, a.cols(), a.ld() + 1}; }

  /// Whether nothing that counts has overflowed or underflowed.
  bool take_gram_matrix(View<T> gram) {
    constexpr Real<T> tiny = std::numeric_limits<Real<T>>::min() / (epsilon<T> * epsilon<T>);
    kernels_.fill(0, gram, {});
    kernels_.gemm(1, Op::adjoint, x_, Op::none, x_, 0, gram, Mask::upper());
    const std::vector<T> squares = lane_.download(diagonal_of(gram));
    return std::all_of(squares.begin(), squares.end(), [](T square) {
      return tiny < std::real(square) && std::real(square) < 1 / tiny;
    });
  }

  bool eigenvalues_exceed(Real<T> least, View<T> gram) {
    const Temporaries temporaries(lane_);
    const View<T> shifted = lane_.scratch.take<T>(gram.rows(), gram.cols());
    kernels_.copy(Op::none, gram, shifted, {});
    kernels_.add(-least, diagonal_of(gram), 1, diagonal_of(shifted), {});
    return cholesky(shifted);
  }

  bool cholesky(View<T> a) {
    const Temporaries temporaries(lane_);
    Index* const column = lane_.upload(std::span(&Breakdown::none, 1));
    kernels_.cholesky(Uplo::upper, a, {column, 0});
    return lane_.download(View(column, 1, 1))[0] == Breakdown::none;
  }

  Lane& lane_;
  Kernels<T>& kernels_;
  View<T> x_;
  View<T> triangle_;
  /// The factor of the last Gram matrix: the block, as it now is, equals Q times this.
  View<T> last_;
};

}  // namespace meshla

#pragma once

#include "meshla/matrix.hpp"

// Operands are on one grid, in any layouts, and outputs do not overlap inputs. Sizes that do not
// fit together are an input error. Where beta is zero, the output is not read.
namespace meshla {

/// Sets the entries in the mask, such as Mask::diagonal(), to `value`.
template <Scalar T>
void fill(Given<T> value, const MatrixRef<T>& a, const Mask& mask = {});

/// y = alpha x + beta y, for the entries in the mask.
template <Scalar T>
void add(Given<T> alpha, const ConstMatrixRef<T>& x, Given<T> beta, const MatrixRef<T>& y,
         const Mask& mask = {});

/// c = alpha op_a(a) op_b(b) + beta c
template <Scalar T>
void multiply(Given<T> alpha, Op op_a, const ConstMatrixRef<T>& a, Op op_b,
              const ConstMatrixRef<T>& b, Given<T> beta, const MatrixRef<T>& c);

/// b = alpha inverse(A) b, or alpha b inverse(A), where A is `a` read as `triangle`.
template <Scalar T>
void solve_triangular(Side side, Triangle triangle, Given<T> alpha, const ConstMatrixRef<T>& a,
                      const MatrixRef<T>& b);

/// One triangle of c = alpha op(a) op(a)^H + beta c, where op is none or adjoint. The diagonal of c
/// comes out real.
template <Scalar T>
void hermitian_rank_k_update(Uplo uplo, Real<T> alpha, Op op, const ConstMatrixRef<T>& a,
                             Real<T> beta, const MatrixRef<T>& c);

/// One triangle of c = alpha op(a) op(a)^T + beta c, where op is none or transpose.
template <Scalar T>
void symmetric_rank_k_update(Uplo uplo, Given<T> alpha, Op op, const ConstMatrixRef<T>& a,
                             Given<T> beta, const MatrixRef<T>& c);

}  // namespace meshla

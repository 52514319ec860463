#pragma once

#include "apps/scalapack/operand.hpp"
#include "meshla/blas.hpp"
#include "meshla/transpose.hpp"

// The Level 3 PBLAS, and redistribution. Each routine returns whether it served the call.
namespace meshla::scalapack {

/// The submatrix that is m x n once `op` is applied.
inline Submatrix operated(Request& request, Op op, int m, int n, int i, int j, Desc descriptor) {
  return request.submatrix(op == Op::none ? m : n, op == Op::none ? n : m, i, j, descriptor);
}

template <Scalar T>
bool gemm(Char transa, Char transb, Int m, Int n, Int k, const T& alpha, const T* a, Int ia, Int ja,
          Desc desca, const T* b, Int ib, Int jb, Desc descb, const T& beta, T* c, Int ic, Int jc,
          Desc descc) {
  Request request(desca, Request::Family::pblas);
  const Op op_a = request.op(transa);
  const Op op_b = request.op(transb);
  const Submatrix sub_a = operated(request, op_a, m, k, ia, ja, desca);
  const Submatrix sub_b = operated(request, op_b, k, n, ib, jb, descb);
  const Submatrix sub_c = request.submatrix(m, n, ic, jc, descc);
  if (!request.accepted()) return false;
  const Grid& grid = request.grid();
  multiply<T>(alpha, op_a, Operand(grid, sub_a, a), op_b, Operand(grid, sub_b, b), beta,
              Operand(grid, sub_c, c));
  return true;
}

template <Scalar T>
bool trsm(Char side, Char uplo, Char trans, Char diag, Int m, Int n, const T& alpha, const T* a,
          Int ia, Int ja, Desc desca, T* b, Int ib, Int jb, Desc descb) {
  Request request(desca, Request::Family::pblas);
  const Side a_side = request.side(side);
  const Triangle triangle{request.uplo(uplo), request.op(trans), request.diagonal(diag)};
  const int order = a_side == Side::left ? m : n;
  const Submatrix sub_a = request.submatrix(order, order, ia, ja, desca);
  const Submatrix sub_b = request.submatrix(m, n, ib, jb, descb);
  if (!request.accepted()) return false;
  solve_triangular<T>(a_side, triangle, alpha, Operand(request.grid(), sub_a, a),
                      Operand(request.grid(), sub_b, b));
  return true;
}

/// syrk, or with real factors for complex entries, herk.
template <Scalar T, class Factor>
bool rank_k(Char uplo, Char trans, Int n, Int k, const Factor& alpha, const T* a, Int ia, Int ja,
            Desc desca, const Factor& beta, T* c, Int ic, Int jc, Desc descc) {
  constexpr bool hermitian = !std::same_as<T, Factor>;
  Request request(desca, Request::Family::pblas);
  const Uplo half = request.uplo(uplo);
  const Op op = request.op(trans, hermitian ? "NC" : Complex<T> ? "NT" : "NTC");
  const Submatrix sub_a = operated(request, op, n, k, ia, ja, desca);
  const Submatrix sub_c = request.submatrix(n, n, ic, jc, descc);
  if (!request.accepted()) return false;
  // The BLAS then leave even the imaginary parts of the diagonal.
  if ((alpha == Factor(0) || k == 0) && beta == Factor(1)) return true;
  const Operand source(request.grid(), sub_a, a);
  const Operand target(request.grid(), sub_c, c);
  if constexpr (hermitian) {
    hermitian_rank_k_update<T>(half, alpha, op, source, beta, target);
  } else {
    symmetric_rank_k_update<T>(half, alpha, op, source, beta, target);
  }
  return true;
}

/// tran and tranu, or with the adjoint, tranc.
template <Scalar T, Op Flip>
bool tran(Int m, Int n, const T& alpha, const T* a, Int ia, Int ja, Desc desca, const T& beta, T* c,
          Int ic, Int jc, Desc descc) {
  Request request(desca, Request::Family::pblas);
  const Submatrix sub_a = operated(request, Flip, m, n, ia, ja, desca);
  const Submatrix sub_c = request.submatrix(m, n, ic, jc, descc);
  if (!request.accepted()) return false;
  add_transposed<T>(alpha, Flip, Operand(request.grid(), sub_a, a), beta,
                    Operand(request.grid(), sub_c, c));
  return true;
}

template <Scalar T>
bool gemr2d(Int m, Int n, const T* a, Int ia, Int ja, Desc desca, T* b, Int ib, Int jb, Desc descb,
            Int context) {
  // ScaLAPACK returns without a word to any other rank, and callers rely on it.
  if (m == 0 || n == 0) return true;
  Request request(context);
  request.note(m);
  request.note(n);
  const std::optional<Submatrix> sub_a = request.foreign_submatrix(m, n, ia, ja, desca);
  const std::optional<Submatrix> sub_b = request.foreign_submatrix(m, n, ib, jb, descb);
  if (!request.accepted()) return false;
  std::optional<Operand<const T>> from;
  std::optional<Operand<T>> to;
  if (sub_a) from.emplace(request.grid(), *sub_a, a);
  if (sub_b) to.emplace(request.grid(), *sub_b, b);
  redistribute_within(request.grid(), from ? std::optional<ConstMatrixRef<T>>(*from) : std::nullopt,
                      to ? std::optional<MatrixRef<T>>(*to) : std::nullopt);
  return true;
}

}  // namespace meshla::scalapack

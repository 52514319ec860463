#include "meshla/blas.hpp"

#include "dist/blas/operations.hpp"
#include "dist/call.hpp"

namespace meshla {
namespace {

template <Scalar T>
void multiply_masked(T alpha, Op op_a, const ConstMatrixRef<T>& a, Op op_b,
                     const ConstMatrixRef<T>& b, T beta, const MatrixRef<T>& c, const Mask& mask) {
  require_one_grid(a, b, c);
  require(op_rows(op_a, a) == c.rows() && op_cols(op_a, a) == op_rows(op_b, b) &&
              op_cols(op_b, b) == c.cols(),
          "a product of {} x {} and {} x {} matrices cannot give a {} x {} one", op_rows(op_a, a),
          op_cols(op_a, a), op_rows(op_b, b), op_cols(op_b, b), c.rows(), c.cols());
  const Call call(c.grid());
  Operations<T>(call.lane()).gemm(alpha, op_a, a, op_b, b, beta, c, mask);
  call.finish();
}

/// `flip` is the transposition that the update is symmetric under.
template <Scalar T>
void rank_k_update(Op flip, Uplo uplo, T alpha, Op op, const ConstMatrixRef<T>& a, T beta,
                   const MatrixRef<T>& c) {
  require(!Complex<T> || op == Op::none || op == flip,
          "a Hermitian update takes the adjoint, and a symmetric one the transpose");
  multiply_masked(alpha, op, a, op == Op::none ? flip : Op::none, a, beta, c, Mask::triangle(uplo));
}

}  // namespace

template <Scalar T>
void fill(Given<T> value, const MatrixRef<T>& a, const Mask& mask) {
  const Call call(a.grid());
  call.lane().kernels<T>().fill(value, a.local(), a.local_mask(mask));
  call.finish();
}

template <Scalar T>
void add(Given<T> alpha, const ConstMatrixRef<T>& x, Given<T> beta, const MatrixRef<T>& y,
         const Mask& mask) {
  require_one_grid(x, y);
  require(x.rows() == y.rows() && x.cols() == y.cols(),
          "cannot add a {} x {} matrix to a {} x {} one", x.rows(), x.cols(), y.rows(), y.cols());
  const Call call(y.grid());
  Operations<T>(call.lane()).add(alpha, x, beta, y, mask);
  call.finish();
}

template <Scalar T>
void multiply(Given<T> alpha, Op op_a, const ConstMatrixRef<T>& a, Op op_b,
              const ConstMatrixRef<T>& b, Given<T> beta, const MatrixRef<T>& c) {
  multiply_masked(alpha, op_a, a, op_b, b, beta, c, {});
}

template <Scalar T>
void solve_triangular(Side side, Triangle triangle, Given<T> alpha, const ConstMatrixRef<T>& a,
                      const MatrixRef<T>& b) {
  require_one_grid(a, b);
  require_square(a, "a triangular solve");
  require_fit(a.rows(), side, b);
  const Call call(b.grid());
  call.lane().kernels<T>().add(0, b.local(), alpha, b.local(), {});
  if (alpha != T(0)) Operations<T>(call.lane()).trsm(side, triangle, a, b);
  call.finish();
}

template <Scalar T>
void hermitian_rank_k_update(Uplo uplo, Real<T> alpha, Op op, const ConstMatrixRef<T>& a,
                             Real<T> beta, const MatrixRef<T>& c) {
  rank_k_update<T>(Op::adjoint, uplo, alpha, op, a, beta, c);
  const Call call(c.grid());
  call.lane().kernels<T>().map(Entrywise::real_part, c.local(), c.local(),
                               c.local_mask(Mask::diagonal()));
  call.finish();
}

template <Scalar T>
void symmetric_rank_k_update(Uplo uplo, Given<T> alpha, Op op, const ConstMatrixRef<T>& a,
                             Given<T> beta, const MatrixRef<T>& c) {
  rank_k_update<T>(Op::transpose, uplo, alpha, op, a, beta, c);
}

#define MESHLA_INSTANTIATE(T)                                               \
  template decltype(fill<T>) fill<T>;                                       \
  template decltype(add<T>) add<T>;                                         \
  template decltype(multiply<T>) multiply<T>;                               \
  template decltype(solve_triangular<T>) solve_triangular<T>;               \
  template decltype(hermitian_rank_k_update<T>) hermitian_rank_k_update<T>; \
  template decltype(symmetric_rank_k_update<T>) symmetric_rank_k_update<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

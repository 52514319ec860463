#include "dist/call.hpp"
#include "dist/square_tiles.hpp"
#include "dist/transfer.hpp"
#include "meshla/transpose.hpp"

namespace meshla {

template <Scalar T>
Matrix<T> transposed(const ConstMatrixRef<T>& a, Op op) {
  Matrix<T> result(a.grid(), op_rows(op, a), op_cols(op, a), layout_of(a));
  redistribute(a, result, op);
  return result;
}

template <Scalar T>
void add_transposed(Given<T> alpha, Op op, const ConstMatrixRef<T>& x, Given<T> beta,
                    const MatrixRef<T>& y) {
  require_one_grid(x, y);
  require(op_rows(op, x) == y.rows() && op_cols(op, x) == y.cols(),
          "cannot add {} x {} entries to a {} x {} matrix", op_rows(op, x), op_cols(op, x),
          y.rows(), y.cols());
  if (alpha == T(1) && beta == T(0)) return redistribute(x, y, op);
  const Call call(y.grid());
  Lane& lane = call.lane();
  if (alpha == T(0)) {
    lane.kernels<T>().add(0, y.local(), beta, y.local(), {});
    return call.finish();
  }
  for_each_square_tile(y.grid().state(), y.row_axis(), y.col_axis(), y.row_axis(), y.col_axis(),
                       [&](Range rows, Range cols) {
                         const Temporaries temporaries(lane);
                         const MatrixRef<T> sum = y.block(rows, cols);
                         const MatrixRef<T> term =
                             temporary<T>(lane, y.grid(), sum.row_axis(), sum.col_axis());
                         transfer(lane, op_block(op, x, rows, cols), term, op);
                         lane.kernels<T>().add(alpha, term.local(), beta, sum.local(), {});
                       });
  call.finish();
}

#define MESHLA_INSTANTIATE(T)                     \
  template decltype(transposed<T>) transposed<T>; \
  template decltype(add_transposed<T>) add_transposed<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

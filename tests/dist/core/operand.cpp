#include "tests/dist/core/operand.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace meshla::test {

std::string describe(const Placement& p) {
  return fmt::format("blocks {} x {}, source ({}, {}), offset ({}, {}), {} after, {}",
                     p.layout.row_block, p.layout.col_block, p.layout.source_row,
                     p.layout.source_col, p.rows_before, p.cols_before, p.border_after,
                     p.wrapped ? "wrapped" : "owned");
}

std::vector<Index> indices_held(Index size, Index block, int source, int process, int processes) {
  std::vector<Index> held;
  for (Index i = 0; i < size; ++i) {
    if ((source + i / block) % processes == process) held.push_back(i);
  }
  return held;
}

template <Scalar T>
Operand<T>::Operand(const Grid& grid, const Dense& contents, const Placement& placement,
                    Wide border)
    : rows_{placement.rows_before, placement.rows_before + contents.rows()},
      cols_{placement.cols_before, placement.cols_before + contents.cols()},
      with_border_(Dense(rows_.end + placement.border_after, cols_.end + placement.border_after,
                         Wide(narrow<T>(border)))
                       .with_block(rows_.begin, cols_.begin, contents)) {
  const Index m = with_border_.rows();
  const Index n = with_border_.cols();
  with_border_ = Dense(m, n, [&](Index i, Index j) { return Wide(narrow<T>(with_border_(i, j))); });

  Layout layout = placement.layout;
  if (!placement.wrapped) layout = layout_of(matrix_.emplace(grid, m, n, layout));
  own_rows_ = indices_held(m, layout.row_block, layout.source_row, grid.row(), grid.shape().rows);
  own_cols_ = indices_held(n, layout.col_block, layout.source_col, grid.col(), grid.shape().cols);

  // Some ranks' arrays are contiguous and others' are not.
  Queue& queue = grid.backend().queue();
  const View<T> share =
      array_.emplace(grid.backend(), queue, share_of(with_border_), (m + grid.rank()) % 3, border)
          .view();
  if (placement.wrapped) {
    matrix_.emplace(Matrix<T>::wrap(grid, m, n, layout, share.data(), share.ld()));
  }
  const View<T> local = matrix_->local();
  if (local.rows() != share.rows() || local.cols() != share.cols()) {
    throw std::logic_error("the local shape is not ScaLAPACK's");
  }
  if (!placement.wrapped) queue.kernels<T>().copy(Op::none, share, local, {});
}

template <Scalar T>
Dense Operand<T>::share_of(const Dense& whole) const {
  return {std::ssize(own_rows_), std::ssize(own_cols_),
          [&](Index i, Index j) { return whole(own_rows_[i], own_cols_[j]); }};
}

template <Scalar T>
Dense Operand<T>::download() const {
  if (matrix_->local().data() != array_->view().data()) {
    Kernels<T>& kernels = matrix_->grid().backend().queue().template kernels<T>();
    kernels.copy(Op::none, matrix_->local(), array_->view(), {});
  }
  return array_->read();
}

template <Scalar T>
Dense Operand<T>::read() const {
  const Dense share = download();
  Dense whole(with_border_.rows(), with_border_.cols());
  for (Index j = 0; j < share.cols(); ++j) {
    for (Index i = 0; i < share.rows(); ++i) whole(own_rows_[i], own_cols_[j]) = share(i, j);
  }
  MPI_Allreduce(MPI_IN_PLACE, whole.data(), static_cast<int>(2 * whole.rows() * whole.cols()),
                MPI_DOUBLE, MPI_SUM, matrix_->grid().comm());

  Dense contents = whole.block(rows_, cols_);
  EXPECT_TRUE(same(whole, with_border_.with_block(rows_.begin, cols_.begin, contents)))
      << "outside the block";
  return contents;
}

template <Scalar T>
void Operand<T>::expect_unchanged() const {
  EXPECT_TRUE(same(download(), share_of(with_border_))) << "in this rank's share of an input";
}

#define INSTANTIATE(T) template class Operand<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::test

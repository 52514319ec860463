#include "dist/sparse/dense_rows.hpp"

#include "dist/call.hpp"
#include "src/fail.hpp"

namespace meshla {
namespace {

template <Scalar T>
void require_shape(const ConstMatrixRef<T>& a, const Vector<T>& vector, bool columns_fit) {
  require(a.rows() == vector.size() && columns_fit,
          "a {} x {} matrix does not match a vector of {} rows and {} samples", a.rows(), a.cols(),
          vector.size(), vector.samples());
}

}  // namespace

template <Scalar T>
DenseRows<T>::DenseRows(const ConstMatrixRef<T>& a, const Vector<T>& vector)
    : width_(vector.local().ld()), count_(a.local().empty() ? 0 : a.local().rows()) {
  require_one_grid(a, vector);
  Array<Index> rows;
  a.grid().all_or_none([&] {
    const IndexMap map = a.row_axis().map();
    rows.resize(count_);
    for (Index i = 0; i < count_; ++i) rows[i] = map.global(i);
  });
  exchange_.emplace(a.grid(), vector.partition(), rows, width_);
}

template <Scalar T>
void DenseRows<T>::to_vector(const ConstMatrixRef<T>& columns, Vector<T>& to) {
  Queue& queue = to.grid().backend().queue();
  Kernels<T>& kernels = queue.kernels<T>();
  kernels.fill(0, all(), {});
  const View<const T> local = columns.local();
  for (Index j = 0; j < local.cols() && !local.empty(); ++j) {
    const Index first = columns.col_axis().global_index(j);
    const Index end = columns.cols() == 1 ? to.samples() : first + 1;
    for (Index s = first; s < end; ++s) {
      kernels.copy(op(), local.col_block({j, j + 1}), of_sample(s), {});
    }
  }
  set_to_zero(to);
  exchange_->add_back(to.local().data());
  queue.finish();
}

template <Scalar T>
void DenseRows<T>::from_vector(const Vector<T>& from, const MatrixRef<T>& columns) {
  exchange_->start_fetch(from.local().data());
  exchange_->finish_fetch();
  Queue& queue = from.grid().backend().queue();
  const View<T> local = columns.local();
  for (Index j = 0; j < local.cols() && !local.empty(); ++j) {
    queue.kernels<T>().copy(op(), of_sample(columns.col_axis().global_index(j)),
                            local.col_block({j, j + 1}), {});
  }
  queue.finish();
}

template <Scalar T>
void redistribute(const ConstMatrixRef<T>& from, Vector<T>& to) {
  require_shape(from, to, from.cols() == 1 || from.cols() == to.samples());
  DenseRows<T>(from, to).to_vector(from, to);
}

template <Scalar T>
void redistribute(const Vector<T>& from, const MatrixRef<T>& to) {
  require_shape(to, from, to.cols() == from.samples());
  DenseRows<T>(to, from).from_vector(from, to);
}

#define MESHLA_INSTANTIATE(T)                                       \
  template class DenseRows<T>;                                      \
  template void redistribute(const ConstMatrixRef<T>&, Vector<T>&); \
  template void redistribute(const Vector<T>&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

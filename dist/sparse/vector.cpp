#include "meshla/vector.hpp"

#include "dist/call.hpp"
#include "dist/memory_check.hpp"
#include "dist/sparse/exchange.hpp"
#include "dist/sparse/limits.hpp"

namespace meshla {
namespace {

/// The rows of a vector that match a rank's rows of a dense matrix, by way of a compact copy.
template <Scalar T>
class DenseRows {
 public:
  DenseRows(const ConstMatrixRef<T>& a, const Vector<T>& vector)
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

  Exchange<T>& exchange() { return *exchange_; }
  View<T> all() const { return {exchange_->copy(), width_ * count_, 1}; }

  /// Copies a local column of the matrix to a sample, or back.
  void put(Kernels<T>& kernels, View<const T> column, Index sample) const {
    kernels.copy(op(), column, of_sample(sample), {});
  }
  void get(Kernels<T>& kernels, Index sample, View<T> column) const {
    kernels.copy(op(), of_sample(sample), column, {});
  }

 private:
  Op op() const { return width_ == 1 ? Op::none : Op::transpose; }
  View<T> of_sample(Index sample) const {
    return width_ == 1 ? all() : View<T>(exchange_->copy() + sample, 1, count_, width_);
  }

  Index width_;
  Index count_;
  std::optional<Exchange<T>> exchange_;
};

template <Scalar T>
void require_shape(const ConstMatrixRef<T>& a, const Vector<T>& vector, bool columns_fit) {
  require(a.rows() == vector.size() && columns_fit,
          "a {} x {} matrix does not match a vector of {} rows and {} samples", a.rows(), a.cols(),
          vector.size(), vector.samples());
}

/// With its padding, as one column.
template <class Element>
View<Element> flat(View<Element> local) {
  return {local.data(), local.ld() * local.cols(), 1};
}

}  // namespace

Partition::Partition(std::vector<Index> starts) : starts_(std::move(starts)) {
  require(
      starts_.size() > 1 && starts_.front() == 0 && std::is_sorted(starts_.begin(), starts_.end()),
      "a partition needs one start for each rank and then the size, ascending from 0");
}

Partition Partition::even(Index size, int ranks) {
  require(size >= 0 && ranks > 0, "{} rows cannot be shared among {} ranks", size, ranks);
  std::vector<Index> starts;
  for (Index rank = 0; rank <= ranks; ++rank) {
    starts.push_back(size / ranks * rank + std::min(rank, size % ranks));
  }
  return Partition(std::move(starts));
}

Partition Partition::of_counts(const Grid& grid, Index own_rows) {
  std::vector<Index> starts{0};
  for (const Index count : grid.state().all().all_gather(own_rows)) {
    require_local_rows(count);
    starts.push_back(starts.back() + count);
  }
  return Partition(std::move(starts));
}

int Partition::owner(Index row) const {
  const auto next = std::upper_bound(starts_.begin(), starts_.end(), row);
  return static_cast<int>(next - starts_.begin()) - 1;
}

template <Scalar T>
Vector<T>::Vector(Grid grid, Partition partition, Index samples)
    : grid_(std::move(grid)), partition_(std::move(partition)), samples_(samples) {
  require_samples(samples);
  require_partition(partition_, grid_);
  const Index row_bytes = padded_width(samples) * Index{sizeof(T)};
  const Index bytes = own_rows().size() * row_bytes;
  if (static_cast<double>(size() * row_bytes) > bytes_worth_a_check) {
    grid_.require_memory(static_cast<double>(bytes), fmt::format("a vector of {} rows", size()));
  }
  grid_.all_or_none([&] { storage_ = grid_.backend().allocate(static_cast<std::size_t>(bytes)); });
  Queue& queue = grid_.backend().queue();
  queue.kernels<T>().fill(0, flat(local()), {});
  queue.finish();
}

template <Scalar T>
View<T> Vector<T>::local() {
  return {reinterpret_cast<T*>(storage_.get()), samples_, own_rows().size(),
          padded_width(samples_)};
}

template <Scalar T>
View<const T> Vector<T>::local() const {
  return const_cast<Vector*>(this)->local();
}

template <Scalar T>
void Vector<T>::set_own(std::span<const T> entries) {
  grid_.all_or_none([&] {
    require(std::ssize(entries) == local().size(), "rank {} gives {} entries of a vector, not {}",
            grid_.rank(), entries.size(), local().size());
  });
  const View<T> to = samples_ == local().ld() ? flat(local()) : local();
  grid_.backend().queue().upload({entries.data(), to.rows(), to.cols()}, to);
  grid_.backend().queue().finish();
}

template <Scalar T>
std::vector<T> Vector<T>::own() const {
  std::vector<T> entries(local().size());
  const View<const T> from = samples_ == local().ld() ? flat(local()) : local();
  grid_.backend().queue().download(from, View(entries.data(), from.rows(), from.cols()));
  return entries;
}

template <Scalar T>
void redistribute(const ConstMatrixRef<T>& from, Vector<T>& to) {
  require_shape(from, to, from.cols() == 1 || from.cols() == to.samples());
  DenseRows<T> rows(from, to);
  Queue& queue = to.grid().backend().queue();
  Kernels<T>& kernels = queue.kernels<T>();
  kernels.fill(0, rows.all(), {});
  const View<const T> local = from.local();
  for (Index j = 0; j < local.cols() && !local.empty(); ++j) {
    const Index first = from.col_axis().global_index(j);
    const Index end = from.cols() == 1 ? to.samples() : first + 1;
    for (Index s = first; s < end; ++s) rows.put(kernels, local.col_block({j, j + 1}), s);
  }
  kernels.fill(0, flat(to.local()), {});
  rows.exchange().add_back(to.local().data());
  queue.finish();
}

template <Scalar T>
void redistribute(const Vector<T>& from, const MatrixRef<T>& to) {
  require_shape(to, from, to.cols() == from.samples());
  DenseRows<T> rows(to, from);
  rows.exchange().start_fetch(from.local().data());
  rows.exchange().finish_fetch();
  Queue& queue = to.grid().backend().queue();
  const View<T> local = to.local();
  for (Index j = 0; j < local.cols() && !local.empty(); ++j) {
    rows.get(queue.kernels<T>(), to.col_axis().global_index(j), local.col_block({j, j + 1}));
  }
  queue.finish();
}

#define MESHLA_INSTANTIATE(T)                                       \
  template class Vector<T>;                                         \
  template void redistribute(const ConstMatrixRef<T>&, Vector<T>&); \
  template void redistribute(const Vector<T>&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

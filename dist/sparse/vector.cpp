#include "meshla/vector.hpp"

#include "dist/call.hpp"
#include "dist/memory_check.hpp"
#include "dist/sparse/buffer.hpp"
#include "dist/sparse/limits.hpp"

namespace meshla {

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
  set_to_zero(*this);
  grid_.backend().queue().finish();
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

#define MESHLA_INSTANTIATE(T) template class Vector<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

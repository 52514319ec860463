#include "dist/sparse/state.hpp"

#include "dist/sparse/limits.hpp"
#include "dist/sparse/row_sorter.hpp"
#include "dist/sparse/rows.hpp"

namespace meshla {
namespace {

/// The pattern of the entries that arrived on this rank, and the place of each in it.
RowPattern sort_entries(const Placement& placement, Array<Index> rows, Array<Index> columns,
                        Array<Index>& slots) {
  struct Entry {
    Index row;
    Index col;
    Index arrival;
  };
  const Index count = std::ssize(rows);
  const IndexMap held = placement.held_rows();
  RowSorter<Entry> sorter(placement.held_row_count(), count);
  for (Index k = 0; k < count; ++k) sorter.add({held.count_below(rows[k]), columns[k], k});

  slots = std::move(rows);
  RowPattern pattern{.columns = std::move(columns)};
  pattern.columns.clear();
  sorter.drain([&](std::span<const Entry> row) {
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (k == 0 || row[k].col != row[k - 1].col) pattern.columns.push_back(row[k].col);
      slots[row[k].arrival] = std::ssize(pattern.columns) - 1;
    }
    pattern.end_row();
  });
  return pattern;
}

}  // namespace

template <Scalar T>
SparseState<T>::SparseState(Placement placement, std::span<const Index> starts,
                            std::span<const Index> columns, Index samples)
    : placement_(std::move(placement)), samples_(samples), given_entries_(std::ssize(columns)) {
  hold(starts, columns);
}

template <Scalar T>
SparseState<T>::SparseState(Placement placement, std::span<const Index> rows,
                            std::span<const Index> columns, Index samples, Unsorted)
    : placement_(std::move(placement)), samples_(samples), given_entries_(std::ssize(columns)) {
  const auto holder = [&](Index k) { return placement_.holder(rows[k], columns[k]); };
  route_ = TripletRoute{Shuffle(grid().state(), given_entries_, holder), {}};
  Array<Index> held_rows = route_->shuffle(rows);
  Array<Index> held_columns = route_->shuffle(columns);
  RowPattern sorted;
  grid().all_or_none([&] {
    sorted = sort_entries(placement_, std::move(held_rows), std::move(held_columns), route_->slots);
  });
  hold(sorted.starts, sorted.columns);
}

template <Scalar T>
SparseState<T>::SparseState(const SparseState& ensemble, SamePattern)
    : placement_(ensemble.placement_),
      samples_(1),
      given_entries_(0),
      entries_(ensemble.entries_),
      pattern_(ensemble.pattern_) {}

template <Scalar T>
void SparseState<T>::hold(std::span<const Index> starts, std::span<const Index> columns) {
  require_partition(placement_.rows(), grid());
  require_partition(placement_.cols(), grid());
  grid().all_or_none(
      [&] { pattern_ = std::make_shared<HeldPattern>(placement_, starts, columns); });
  entries_ = grid().state().all().all_reduced(Reduce::sum, Index{std::ssize(columns)});
}

template <Scalar T>
void SparseState<T>::store(std::span<const T> values) {
  grid().all_or_none([&] {
    require(std::ssize(values) == given_entries_ * samples_,
            "rank {} gives {} values for {} entries of {} sample{}", grid().rank(), values.size(),
            given_entries_, samples_, samples_ == 1 ? "" : "s");
  });
  if (!route_) return grid().all_or_none([&] { split(values); });

  const Array<T> arrived = route_->shuffle(values, samples_);
  grid().all_or_none([&] {
    const std::size_t held = pattern_->inner.columns.size() + pattern_->border.columns.size();
    Array<T> sums(held * samples_, T{});
    for (Index k = 0; k < std::ssize(route_->slots); ++k) {
      for (Index s = 0; s < samples_; ++s) {
        sums[route_->slots[k] * samples_ + s] += arrived[k * samples_ + s];
      }
    }
    split(sums);
  });
}

template <Scalar T>
void SparseState<T>::take_sample(const SparseState& ensemble, Index sample) {
  const auto take = [&, stride = ensemble.width()](const Array<T>& from, Array<T>& to) {
    to.resize(from.size() / stride);
    for (Index k = 0; k < std::ssize(to); ++k) to[k] = from[k * stride + sample];
  };
  grid().all_or_none([&] {
    take(ensemble.values_.inner, values_.inner);
    take(ensemble.values_.border, values_.border);
  });
}

template <Scalar T>
void SparseState<T>::split(std::span<const T> held) {
  const Index stride = width();
  values_.inner.resize(pattern_->inner.columns.size() * stride);
  values_.border.resize(pattern_->border.columns.size() * stride);
  const T* from = held.data();
  pattern_->for_each_run(placement_, [&](HeldPattern::Run run) {
    T* const to = (run.in_border ? values_.border : values_.inner).data() + run.to * stride;
    if (stride == samples_) {
      std::copy_n(from, run.length * stride, to);
    } else {
      for (Index k = 0; k < run.length; ++k) {
        for (Index s = 0; s < stride; ++s) {
          to[k * stride + s] = from[k * samples_ + std::min(s, samples_ - 1)];
        }
      }
    }
    from += run.length * samples_;
  });
}

template <Scalar T>
void SparseState<T>::upload() {
  ++version_;
  if (!product_) product_.emplace(placement_, *pattern_, width());
  product_->set_values(values_);
}

template <Scalar T>
double SparseState<T>::bytes() const {
  const double route = route_ ? route_->shuffle.bytes() + bytes_of(route_->slots) : 0;
  return route + pattern_->bytes() + bytes_of(values_.inner) + bytes_of(values_.border) +
         (product_ ? product_->bytes() : 0);
}

#define MESHLA_INSTANTIATE(T) template class SparseState<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

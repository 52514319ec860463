#include "dist/sparse/product.hpp"

#include <numeric>

#include "src/magnitude.hpp"

namespace meshla {
namespace {

/// A network moves long messages only while MPI is called, so a host's inner product pauses a few
/// times. Within a node that gains nothing: the receiver's own core does the copying.
Index slab_height(const Grid& grid, const LocalPattern& inner, Index width) {
  constexpr Index worth_a_pause = 1 << 18;
  const bool remote = grid.state().node().size() < grid.size() || grid.tuning().keep_distributed;
  const bool pauses = remote && grid.backend().host_accessible();
  const Index slabs = std::clamp<Index>(std::ssize(inner.columns) * width / worth_a_pause, 1, 4);
  return round_up(ceil_div(inner.rows() + 1, pauses ? slabs : 1), 256);
}

/// A border that has many of the rows of y, and no others, is best added to y as it is computed.
bool all_borders_are_full(const Placement& placement, const HeldPattern& held) {
  const Index rows = placement.grid().state().all().all_reduced(Reduce::sum, held.border.rows());
  return placement.by_rows() && (rows == 0 || 4 * rows >= placement.rows().size());
}

Array<Index> spread_starts(const HeldPattern& held, Range own) {
  Array<Index> starts(own.size() + 1, 0);
  for (Index i = 0; i < held.border.rows(); ++i) {
    starts[held.border_rows[i] - own.begin + 1] = held.border.view().row(i).size();
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

template <Scalar T>
void add_magnitudes(const Pattern& a, const T* values, Index width, const T* x, T* y) {
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index s = 0; s < width; ++s) {
      Real<T> sum = 0;
      for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
        sum += magnitude(values[k * width + s]) * magnitude(x[a.columns[k] * width + s]);
      }
      y[i * width + s] += sum;
    }
  }
}

}  // namespace

template <Scalar T>
SparseProduct<T>::SparseProduct(const Placement& placement, const HeldPattern& held, Index width)
    : grid_(placement.grid()),
      held_(held),
      width_(width),
      ghosts_(grid_, placement.cols(), held.border_cols, width) {
  if (!all_borders_are_full(placement, held)) {
    partial_sums_.emplace(grid_, placement.rows(), held.border_rows, width);
  }
  grid_.all_or_none([&] {
    SparseKernels<T>& kernels = grid_.backend().queue().template sparse_kernels<T>();
    for_each_piece({0, held.inner.rows()}, slab_height(grid_, held.inner, width), [&](Range rows) {
      inner_.push_back({rows, kernels.analyse(held.inner.view(rows), width)});
    });
    if (held.border.rows() == 0) return;
    if (!partial_sums_) spread_ = spread_starts(held, placement.own_rows());
    border_ = kernels.analyse(border_pattern(), width);
  });
}

template <Scalar T>
Pattern SparseProduct<T>::border_pattern() const {
  const LocalPattern& border = held_.border;
  return partial_sums_ ? border.view() : Pattern{border.cols, spread_, border.columns};
}

template <Scalar T>
void SparseProduct<T>::set_values(const HeldValues<T>& values) {
  grid_.all_or_none([&] {
    for (const Slab& slab : inner_) {
      slab.block->set_values(held_.inner.view(slab.rows), values.inner);
    }
    if (border_) border_->set_values(border_pattern(), values.border);
    grid_.backend().queue().finish();
  });
}

template <Scalar T>
void SparseProduct<T>::run(T alpha, const T* x, T beta, T* y, Probe<T> probe) {
  const bool probing = probe.sums != nullptr;
  ghosts_.start_fetch(x);
  for (const Slab& slab : inner_) {
    const Index first = slab.rows.begin * width_;
    ghosts_.poll();
    slab.block->multiply(alpha, x, beta, y + first,
                         probing ? Probe<T>{probe.with + first, probe.sums} : probe);
  }
  ghosts_.finish_fetch();
  if (!partial_sums_) {
    if (border_) border_->multiply(alpha, ghosts_.copy(), 1, y, probe);
    return;
  }
  if (border_) border_->multiply(alpha, ghosts_.copy(), 0, partial_sums_->copy(), {});
  partial_sums_->add_back(y, probing ? Probe<T>{probe.with, probe.sums + width_} : probe);
}

template <Scalar T>
void SparseProduct<T>::multiply(const T* x, T* y, Probe<T> probe) {
  grid_.backend().queue().template kernels<T>().fill(0, {probe.sums, probe_rows * width_, 1}, {});
  run(1, x, 0, y, probe);
}

template <Scalar T>
void SparseProduct<T>::multiply_magnitudes(const HeldValues<T>& values, const T* x, T* y) {
  Backend& backend = grid_.backend();
  const auto apply = [&](const Pattern& a, const Array<T>& entries, const T* from, T* to,
                         bool overwrite) {
    Array<T> spare_from;
    Array<T> spare_to;
    const Index size = a.rows() * width_;
    T* const sums = on_host(backend, to, size, spare_to);
    if (overwrite) std::fill_n(sums, size, T{});
    add_magnitudes(a, entries.data(), width_, on_host(backend, from, a.cols * width_, spare_from),
                   sums);
    write_back(backend, sums, to, size);
  };
  ghosts_.start_fetch(x);
  ghosts_.finish_fetch();
  grid_.all_or_none([&] {
    apply(held_.inner.view(), values.inner, x, y, true);
    if (!border_) return;
    apply(border_pattern(), values.border, ghosts_.copy(),
          partial_sums_ ? partial_sums_->copy() : y, partial_sums_.has_value());
  });
  if (partial_sums_) partial_sums_->add_back(y);
}

template <Scalar T>
double SparseProduct<T>::bytes() const {
  double total = ghosts_.bytes() + bytes_of(spread_) + (partial_sums_ ? partial_sums_->bytes() : 0);
  for (const Slab& slab : inner_) total += static_cast<double>(slab.block->bytes());
  return total + (border_ ? static_cast<double>(border_->bytes()) : 0);
}

#define MESHLA_INSTANTIATE(T) template class SparseProduct<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

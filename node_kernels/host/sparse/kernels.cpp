#include "node_kernels/host/sparse/kernels.hpp"

#include <array>

#include "node_kernels/host/sparse/analysis.hpp"

namespace meshla::host {
namespace {

template <Scalar T>
Index threads_to_multiply(const Team& team, VectorShape shape, View<const T> a) {
  return threads_for_vectors(team, shape, a.size() * Index{sizeof(T)} / 24);
}

template <class T>
T* shifted(T* vector, Index entries) {
  return vector == nullptr ? nullptr : vector + entries;
}

/// Calls move(k, s, samples) for each sample of each row.
template <class Move>
void for_each_indexed(const Team& team, VectorShape shape, Move move) {
  team.share(shape.rows, 2 * static_cast<double>(shape.size()), [&](Range rows) {
    if (shape.samples == 1) {
      for (Index k = rows.begin; k < rows.end; ++k) move(k, 0, 1);
      return;
    }
    for (Index k = rows.begin; k < rows.end; ++k) {
      for (Index s = 0; s < shape.samples; ++s) move(k, s, shape.samples);
    }
  });
}

template <Scalar T>
class HostBlock final : public SparseBlock<T> {
 public:
  HostBlock(const Pattern& pattern, Index samples, const SparseTiles<T>& tiles, const Team& team)
      : tiles_(tiles),
        team_(team),
        analysis_(pattern, samples, sizeof(T), team),
        size_(analysis_.layout().values * samples + overrun),
        memory_(allocate(static_cast<std::size_t>(size_) * sizeof(T))),
        stage_(allocate(static_cast<std::size_t>(analysis_.layout().stage.size) * sizeof(T))),
        probed_(analysis_.tasks()) {
    std::fill_n(values() + size_ - overrun, overrun, 0);
  }

  void set_values(const Pattern& pattern, std::span<const T> from) override {
    analysis_.arrange(pattern, from.data(), values());
  }

  void multiply(T alpha, const T* x, T beta, T* y, Probe<T> probe) override {
    const SparseLayout& layout = analysis_.layout();
    if (probe.sums == nullptr) probe.with = nullptr;
    T* const stage = reinterpret_cast<T*>(stage_.get());
    const Index granules = layout.stage.size / Stage::granule;
    team_.share(granules, 2 * static_cast<double>(layout.stage.size), [&](Range share) {
      tiles_.fill_stage(layout.stage, {share.begin * Stage::granule, share.end * Stage::granule}, x,
                        stage);
    });
    analysis_.run([&](Index task, Range windows, const PackingSpace& space) {
      T* const sums = probed_[task].data();
      if (probe.with != nullptr) std::fill_n(sums, layout.samples, 0);
      tiles_.multiply({&layout, values(), stage, alpha, x, beta, y, {probe.with, sums}}, windows,
                      reinterpret_cast<T*>(space.left.data()));
    });
    if (probe.with == nullptr) return;
    for (const auto& sums : probed_) {
      for (Index s = 0; s < layout.samples; ++s) probe.sums[s] += sums[s];
    }
  }

  Index bytes() const override {
    return analysis_.bytes() + (size_ + analysis_.layout().stage.size) * Index{sizeof(T)};
  }

 private:
  T* values() { return reinterpret_cast<T*>(memory_.get()); }

  const SparseTiles<T>& tiles_;
  const Team& team_;
  Analysis analysis_;
  Index size_;
  Memory memory_;
  Memory stage_;
  /// Each task's part of the probe.
  std::vector<std::array<T, ensemble_widths.back()>> probed_;
};

}  // namespace

template <Scalar T>
template <class Job>
const T* HostSparseKernels<T>::sum_shares(Index rows, Index threads, Index count, Job job) {
  // The gap keeps threads off each other's cache lines.
  const Index stride = count + 16;
  shares_.assign(static_cast<std::size_t>(threads * stride), 0);
  team_.run_one_each(threads, [&](Index task, const PackingSpace& /*space*/) {
    job(Team::share_of(rows, threads, task), &shares_[task * stride]);
  });
  for (Index task = 1; task < threads; ++task) {
    for (Index k = 0; k < count; ++k) shares_[k] += shares_[task * stride + k];
  }
  return shares_.data();
}

template <Scalar T>
std::unique_ptr<SparseBlock<T>> HostSparseKernels<T>::analyse(const Pattern& pattern,
                                                              Index samples) {
  return std::make_unique<HostBlock<T>>(pattern, samples, tiles_, team_);
}

template <Scalar T>
void HostSparseKernels<T>::gather(VectorShape shape, const LocalIndex* indices, const T* from,
                                  T* to) {
  for_each_indexed(team_, shape, [=](Index k, Index s, Index samples) {
    to[k * samples + s] = from[indices[k] * samples + s];
  });
}

template <Scalar T>
void HostSparseKernels<T>::scatter_add(VectorShape shape, const LocalIndex* indices, const T* from,
                                       T* to) {
  for_each_indexed(team_, shape, [=](Index k, Index s, Index samples) {
    to[indices[k] * samples + s] += from[k * samples + s];
  });
}

template <Scalar T>
void HostSparseKernels<T>::sweep(VectorShape shape, std::span<const Update<T>> updates,
                                 std::span<const Dot<T>> dots, T* sums) {
  const Index threads = threads_for_vectors(team_, shape, 0);
  if (threads == 1) return tiles_.sweep(shape, updates, dots, sums);

  const Index count = std::ssize(dots) * shape.samples;
  const T* const totals = sum_shares(shape.rows, threads, count, [&](Range rows, T* own_sums) {
    const Index first = rows.begin * shape.samples;
    std::array<Update<T>, SparseKernels<T>::most_updates> own_updates;
    std::array<Dot<T>, SparseKernels<T>::most_dots> own_dots;
    std::transform(updates.begin(), updates.end(), own_updates.begin(), [&](const Update<T>& u) {
      return Update<T>{u.alpha, shifted(u.x, first), u.beta, u.y + first,
                       shifted(u.weights, first)};
    });
    std::transform(dots.begin(), dots.end(), own_dots.begin(), [&](const Dot<T>& d) {
      return Dot<T>{d.x + first, d.y + first, shifted(d.weights, first)};
    });
    tiles_.sweep({rows.size(), shape.samples}, {own_updates.data(), updates.size()},
                 {own_dots.data(), dots.size()}, own_sums);
  });
  std::copy_n(totals, count, sums);
}

template <Scalar T>
void HostSparseKernels<T>::combine(VectorShape shape, PerSample<T> alpha, View<const T> a,
                                   const T* x, PerSample<T> beta, T* y) {
  const Index threads = threads_to_multiply(team_, shape, a);
  team_.run_one_each(threads, [&](Index task, const PackingSpace& /*space*/) {
    const Range rows = Team::share_of(shape.rows, threads, task);
    const Range entries{rows.begin * shape.samples, rows.end * shape.samples};
    tiles_.combine({rows.size(), shape.samples}, alpha, a.row_block(entries), x, beta,
                   y + entries.begin);
  });
}

template <Scalar T>
void HostSparseKernels<T>::inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a,
                                          const T* x, PerSample<T> beta, T* y) {
  const Index threads = threads_to_multiply(team_, shape, a);
  const VectorShape result{a.cols(), shape.samples};
  const T* const totals = sum_shares(shape.rows, threads, result.size(), [&](Range rows, T* sums) {
    const Range entries{rows.begin * shape.samples, rows.end * shape.samples};
    tiles_.add_inner_products({rows.size(), shape.samples}, a.row_block(entries), x + entries.begin,
                              sums);
  });
  const Update<T> finish{alpha, totals, beta, y};
  tiles_.sweep(result, {&finish, 1}, {}, nullptr);
}

#define MESHLA_INSTANTIATE(T) template class HostSparseKernels<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::host

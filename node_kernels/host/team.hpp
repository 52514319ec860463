#pragma once

#include <omp.h>

#include <algorithm>
#include <vector>

#include "meshla/backend.hpp"
#include "node_kernels/host/tile_kernels.hpp"

namespace meshla::host {

/// Page-aligned, and backed by huge pages if large. Throws a resource error.
Memory allocate(std::size_t bytes);
/// As Backend::try_resize. Large blocks can.
bool try_resize(Memory& block, std::size_t bytes);

/// The threads of one rank, each with its packing space.
class Team {
 public:
  explicit Team(int threads);

  int size() const { return static_cast<int>(spaces_.size()); }

  /// How many threads a job deserves, by the cycles that it would take on one.
  Index threads_for(double cycles) const {
    constexpr double worth_a_thread = 8000;
    return static_cast<Index>(std::clamp<double>(cycles / worth_a_thread, 1, size()));
  }

  /// Calls job(task, space) for each of `tasks`, on up to `threads` threads.
  template <class Job>
  void run(Index tasks, Index threads, Job job) const {
    if (threads == 1 || tasks == 1) {
      for (Index task = 0; task < tasks; ++task) job(task, spaces_[0]);
      return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(size())
    for (Index task = 0; task < tasks; ++task) job(task, spaces_[omp_get_thread_num()]);
  }

  /// Calls job(task, space) for a task on each of `threads`. A task goes to the same thread each
  /// time, and finds there what it left in cache.
  template <class Job>
  void run_one_each(Index threads, Job job) const {
    if (threads == 1) return job(0, spaces_[0]);
#pragma omp parallel for schedule(static) num_threads(size())
    for (Index task = 0; task < threads; ++task) job(task, spaces_[task]);
  }

  /// Calls job(range) on equal shares of `count` lines that take `cycles` in all.
  template <class Job>
  void share(Index count, double cycles, Job job) const {
    const Index threads = threads_for(cycles);
    if (threads == 1) return job(Range{0, count});
    run(threads, threads, [&](Index task, const PackingSpace& /*space*/) {
      const Range range = share_of(count, threads, task);
      if (!range.empty()) job(range);
    });
  }

  /// Cut at multiples of 8, which keeps threads off each other's cache lines and tiles whole.
  static Range share_of(Index count, Index shares, Index share) {
    const auto cut = [&](Index s) { return std::min(count, round_up(count * s / shares, 8)); };
    return {cut(share), cut(share + 1)};
  }

 private:
  Memory memory_;
  std::vector<PackingSpace> spaces_;
};

}  // namespace meshla::host

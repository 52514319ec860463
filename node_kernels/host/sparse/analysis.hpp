#pragma once

#include "node_kernels/host/sparse/layout.hpp"
#include "node_kernels/host/team.hpp"

namespace meshla::host {

/// For a kernel on vectors of this shape that takes `cycles` in cache. Moving a vector between
/// cores costs more than a sweep over it, so all kernels share it alike unless they have much else
/// to do.
inline Index threads_for_vectors(const Team& team, VectorShape shape, Index cycles) {
  return team.threads_for(static_cast<double>(std::max(shape.size(), cycles - 16 * shape.size())));
}

/// The layout of one pattern, and its division among threads.
class Analysis {
 public:
  /// Throws a resource error if memory runs out.
  Analysis(const Pattern& pattern, Index samples, Index scalar_bytes, const Team& team);

  const SparseLayout& layout() const { return layout_; }
  Index tasks() const { return std::ssize(cuts_) - 1; }
  Index bytes() const;

  /// Calls job(task, windows, space) for each task.
  template <class Job>
  void run(Job job) const {
    const auto on_windows = [&](Index task, const PackingSpace& space) {
      job(task, Range{cuts_[task], cuts_[task + 1]}, space);
    };
    if (tasks() <= threads_) return team_.run_one_each(tasks(), on_windows);
    team_.run(tasks(), threads_, on_windows);
  }

  /// Copies values from the pattern's order to the layout's. Padding is -0, and no value is.
  template <Scalar T>
  void arrange(const Pattern& pattern, const T* from, T* to) const;

 private:
  void cut_windows(const Pattern& pattern);
  void plan(const Pattern& pattern);
  void stage_scattered_windows(Index cols, Index scalar_bytes);

  /// Calls job(task, w) for each window, in order within a task.
  template <class Job>
  void for_each_window(Job job) const;

  template <class Element>
  std::span<Element> zeroed_past(Index count);

  const Team& team_;
  Index threads_ = 1;
  /// The first window of each task.
  std::vector<Index> cuts_;
  SparseLayout layout_;
  std::vector<Memory> memory_;
};

}  // namespace meshla::host

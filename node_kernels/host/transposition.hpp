#pragma once

#include "node_kernels/common/transposition.hpp"
#include "node_kernels/host/team.hpp"

namespace meshla::host {

transposition::Plan plan_transposition(Index rows, Index cols, Index ld, Index entry_bytes,
                                       int threads);

/// The steps of an in-place transposition. Each thread has a buffer for one tile.
template <Scalar T>
class TranspositionSteps {
 public:
  TranspositionSteps(const TileKernels<T>& tile, const Team& team, const transposition::Plan& plan,
                     std::byte* workspace)
      : tile_(tile), team_(team), limits_(plan.limits), room_(workspace + plan.room_at) {}

  void move(const transposition::RunArrays<T>& arrays, const transposition::Strands& strands) const;
  void move(const transposition::Tiles<T>& tiles) const;
  void move(const transposition::Restride<T>& job) const;

  /// All that a square matrix needs, in one pass.
  void swap_across_diagonal(Op op, View<T> a) const;

 private:
  Index threads_for(Index entries) const;
  /// Calls job(task, the thread's buffer).
  template <class Job>
  void run(Index tasks, Index entries, Job job) const;
  T* buffer(Index thread) const {
    return reinterpret_cast<T*>(room_ + thread * limits_.tile_bytes);
  }

  const TileKernels<T>& tile_;
  const Team& team_;
  const transposition::Limits& limits_;
  std::byte* room_;
};

template <Scalar T>
using TranspositionStages = transposition::Stages<T, TranspositionSteps<T>>;

}  // namespace meshla::host

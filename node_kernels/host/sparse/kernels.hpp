#pragma once

#include <vector>

#include "node_kernels/host/sparse/tiles.hpp"
#include "node_kernels/host/team.hpp"

namespace meshla::host {

/// Shares each call among the threads, and adds up their sums in a fixed order.
template <Scalar T>
class HostSparseKernels final : public SparseKernels<T> {
 public:
  HostSparseKernels(const SimdTarget& target, const Team& team)
      : tiles_(sparse_tiles<T>(target)), team_(team) {}

  std::unique_ptr<SparseBlock<T>> analyse(const Pattern& pattern, Index samples) override;
  void gather(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override;
  void scatter_add(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override;
  void sweep(VectorShape shape, std::span<const Update<T>> updates, std::span<const Dot<T>> dots,
             T* sums) override;
  void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
               PerSample<T> beta, T* y) override;
  void inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                      PerSample<T> beta, T* y) override;

 private:
  /// Calls job(rows, sums) on a share of the rows for each thread, with `count` zeroed sums of its
  /// own, and returns their totals.
  template <class Job>
  const T* sum_shares(Index rows, Index threads, Index count, Job job);

  const SparseTiles<T>& tiles_;
  const Team& team_;
  std::vector<T> shares_;
};

}  // namespace meshla::host

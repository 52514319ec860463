#include "node_kernels/host/transposition.hpp"

#include <atomic>
#include <cmath>

#include "node_kernels/host/host_kernels.hpp"

namespace meshla::host {
namespace {

using transposition::Multiplier;
using transposition::Place;
using transposition::Plan;
using transposition::Restride;
using transposition::RestrideBlocks;
using transposition::RunArrays;
using transposition::Strands;
using transposition::Tiles;

constexpr Index line_bytes = 64;

template <class T>
void copy_block(View<T> from, View<T> to) {
  for (Index j = 0; j < to.cols(); ++j) std::copy_n(from.column(j), to.rows(), to.column(j));
}

/// Runs lie far apart, so those that a strand needs next are asked for while it moves the others.
class Lookahead {
 public:
  Lookahead(const void* array, Index run_bytes, Multiplier source)
      : array_(static_cast<const std::byte*>(array)), run_bytes_(run_bytes), source_(source) {}

  void start(Place place) {
    place_ = place;
    for (Index bytes = 0; bytes < distance; bytes += run_bytes_) advance();
  }

  void advance() {
    place_ = source_(place_);
    const std::byte* const run = array_ + place_ * run_bytes_;
    const Index bytes = std::min(run_bytes_, distance);
    for (Index k = 0; k < bytes; k += line_bytes) __builtin_prefetch(run + k, 1);
    __builtin_prefetch(run + bytes - 1, 1);
  }

 private:
  static constexpr Index distance = 4096;

  const std::byte* array_;
  Index run_bytes_;
  Multiplier source_;
  Place place_ = 0;
};

}  // namespace

Plan plan_transposition(Index rows, Index cols, Index ld, Index entry_bytes, int threads) {
  const Index for_all_threads = std::max<Index>(rows * cols * entry_bytes / 128, 1792 << 10);
  const Index tile_bytes =
      round_up(std::clamp<Index>(for_all_threads / threads, 32 << 10, 1 << 20), 4096);
  return transposition::make_plan(rows, cols, ld, entry_bytes,
                                  {.tile_bytes = tile_bytes,
                                   .fast_tile_bytes = std::min<Index>(tile_bytes, 256 << 10),
                                   .run_overhead_bytes = 96,
                                   .line_bytes = line_bytes,
                                   .strands = Index{16} * threads,
                                   .cache_bytes = Index{threads} << 20,
                                   .room_bytes = tile_bytes * threads});
}

template <Scalar T>
Index TranspositionSteps<T>::threads_for(Index entries) const {
  return team_.threads_for(static_cast<double>(entries) * sizeof(T) / 16);
}

template <Scalar T>
template <class Job>
void TranspositionSteps<T>::run(Index tasks, Index entries, Job job) const {
  const Index threads = std::min(threads_for(entries), tasks);
  std::atomic<Index> next = 0;
  team_.run(threads, threads, [&](Index thread, const PackingSpace& /*space*/) {
    for (Index task = next++; task < tasks; task = next++) job(task, buffer(thread));
  });
}

template <Scalar T>
void TranspositionSteps<T>::move(const RunArrays<T>& arrays, const Strands& strands) const {
  const Index length = arrays.run_length;
  for (Index piece = 0; piece < strands.pieces; ++piece) {
    for (Index array = 0; array < arrays.count; ++array) {
      std::copy_n(arrays.run(array, strands.all[piece].beyond), length,
                  arrays.saved_run(array, piece));
    }
  }
  const Index per_array = std::ssize(strands.all);
  run(arrays.count * per_array, arrays.count * arrays.places * length, [&](Index task, T* own) {
    const Index array = task / per_array;
    const Index strand = task % per_array;
    const bool is_piece = strand < strands.pieces;
    T* const held = is_piece ? arrays.saved_run(array, strand) : own;
    Lookahead ahead(arrays.run(array, 0), length * Index{sizeof(T)}, strands.source);
    follow(
        strands.all[strand], strands.source,
        [&](Place start) {
          ahead.start(start);
          if (!is_piece) std::copy_n(arrays.run(array, start), length, held);
        },
        [&](Place from, Place to) {
          ahead.advance();
          std::copy_n(arrays.run(array, from), length, arrays.run(array, to));
        },
        [&](Place last) { std::copy_n(held, length, arrays.run(array, last)); });
  });
}

template <Scalar T>
void TranspositionSteps<T>::move(const Tiles<T>& tiles) const {
  const Index size = tiles.rows * tiles.cols;
  run(tiles.count, tiles.count * size, [&](Index tile, T* own) {
    std::copy_n(tiles.before(tile).data(), size, own);
    tile_.transpose(tiles.op, {own, tiles.rows, tiles.cols}, tiles.after(tile));
  });
}

template <Scalar T>
void TranspositionSteps<T>::move(const Restride<T>& job) const {
  const RestrideBlocks<T> blocks(job, limits_.fast_tile_bytes / Index{sizeof(T)});
#pragma omp parallel num_threads(team_.size()) if (threads_for(job.from.size()) > 1)
  for (Index first = 0; first < blocks.count(); first += omp_get_num_threads()) {
    const Restride<T> block = blocks.block(first + omp_get_thread_num());
    const View<T> held(buffer(omp_get_thread_num()), block.from.rows(), block.from.cols());
    copy_block(block.from, held);
#pragma omp barrier
    copy_block(held, block.to);
  }
}

template <Scalar T>
void TranspositionSteps<T>::swap_across_diagonal(Op op, View<T> a) const {
  // An odd number of lines, so that the columns of the buffer do not compete for the same sets.
  const auto room = static_cast<Index>(std::sqrt(limits_.fast_tile_bytes / 2 / Index{sizeof(T)}));
  const Index side = ((room / 8 - 1) | 1) * 8;
  const Index tiles = ceil_div(a.rows(), side);
  const auto range = [&](Index k) { return Range{k * side, std::min(a.rows(), (k + 1) * side)}; };
  run(tiles * tiles, a.size(), [&](Index task, T* own) {
    const Range rows = range(task % tiles);
    const Range cols = range(task / tiles);
    if (rows.begin < cols.begin) return;
    const View<T> to_upper(own, cols.size(), rows.size());
    const View<T> to_lower(own + side * side, rows.size(), cols.size());
    tile_.transpose(op, a.block(rows, cols), to_upper);
    if (rows != cols) tile_.transpose(op, a.block(cols, rows), to_lower);
    copy_block(to_upper, a.block(cols, rows));
    if (rows != cols) copy_block(to_lower, a.block(rows, cols));
  });
}

template <Scalar T>
Index HostKernels<T>::transposition_workspace(Index rows, Index cols, Index ld) const {
  return plan_transposition(rows, cols, ld, sizeof(T), team_.size()).workspace_bytes;
}

template <Scalar T>
void HostKernels<T>::transpose_in_place(Op op, View<T> a, std::byte* workspace) {
  const Plan plan = plan_transposition(a.rows(), a.cols(), a.ld(), sizeof(T), team_.size());
  const TranspositionSteps<T> steps(tile_, team_, plan, workspace);
  if (a.rows() != a.cols() || plan.rows.core == 0) {
    return TranspositionStages<T>(*this, steps, plan, workspace).run(op, a);
  }
  steps.swap_across_diagonal(op, a);
  if (!a.contiguous()) steps.move(Restride<T>{a, {a.data(), a.rows(), a.cols()}});
}

#define MESHLA_INSTANTIATE(T)                                                        \
  template class TranspositionSteps<T>;                                              \
  template Index HostKernels<T>::transposition_workspace(Index, Index, Index) const; \
  template void HostKernels<T>::transpose_in_place(Op, View<T>, std::byte*);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::host

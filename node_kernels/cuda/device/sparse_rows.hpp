#pragma once

#include "node_kernels/cuda/device/samples.hpp"
#include "node_kernels/cuda/device/sheet.hpp"

namespace meshla::cuda {

/// The arguments of SparseBlock::multiply, and the places for sums that are not yet complete.
template <class V>
struct SparseOperands {
  int samples;
  V alpha;
  const V* x;
  V beta;
  V* y;
  /// Null without a probe.
  const V* with;
  /// An ensemble with a row for each block: its share of the probe.
  V* probed;
  /// An ensemble with a row for each part of a split row.
  V* parts;

  /// Takes entry `at` of A x to y, and to this thread's share of the probe.
  MESHLA_DEVICE void finish(Index at, V sum, V& probe) const {
    if (with != nullptr) probe = multiply_add(conjugated(with[at]), sum, probe);
    y[at] = weighted_sum(alpha, sum, beta, y[at]);
  }

  /// All threads of the block call it.
  MESHLA_DEVICE void leave_probe(BlockSum<V>& shared, V probe) const {
    if (with != nullptr) shared.leave(probe, samples, probed);
  }
};

/// The sparse product of an ensemble, with a thread for each sample of a segment. One index serves
/// all samples, so the indices are plain.
template <class V>
struct MultiplySegments {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 4;
  static constexpr int batch = sizeof(V) > 8 ? 4 : 8;
  using Shared = BlockSum<V>;
  using Task = Segment;

  const Segment* segments;
  Index count;
  Index parts;
  const LocalIndex* columns;
  const V* values;
  SparseOperands<V> operands;
  Index grid = 0;

  Index wanted_threads() const { return count * operands.samples; }
  Index blocks() const { return grid; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int samples = operands.samples;
    const int s = own_sample(samples);
    const Index stride = all_threads() / samples;
    V probe{};
    for (Index task = global_thread() / samples; task < count; task += stride) {
      const Segment segment = segments[task];
      V sum{};
      for (int done = 0; done < segment.count; done += batch) {
        const Index first = segment.first + done;
        const V* const own_values = values + first * samples + s;
        LocalIndex js[batch];
        V as[batch];
        V xs[batch];
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) {
          const bool exists = done + k < segment.count;
          js[k] = exists ? columns[first + k] : -1;
          as[k] = load_once(own_values + k * samples, exists);
        }
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) {
          xs[k] = js[k] < 0 ? V{} : operands.x[Index{js[k]} * samples + s];
        }
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) sum = multiply_add(as[k], xs[k], sum);
      }
      if (task < parts) {
        operands.parts[task * samples + s] = sum;
      } else {
        operands.finish(Index{segment.row} * samples + s, sum, probe);
      }
    }
    operands.leave_probe(shared, probe);
  }
};

/// The second step for rows that were split, with a block for each.
template <class V>
struct JoinParts {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 4;
  using Shared = BlockSum<V>;

  const SplitRow* rows;
  Index count;
  SparseOperands<V> operands;
  Index grid;

  Index blocks() const { return grid; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Index samples = operands.samples;
    V probe{};
    for (Index k = block_index(); k < count; k += block_count()) {
      const SplitRow split = rows[k];
      const V sum = shared.of_rows(operands.parts + split.first_part * samples, split.parts,
                                   operands.samples);
      if (thread_index() < samples)
        operands.finish(split.row * samples + thread_index(), sum, probe);
    }
    operands.leave_probe(shared, probe);
  }
};

}  // namespace meshla::cuda

#pragma once

#include "meshla/sparse_kernels.hpp"
#include "node_kernels/cuda/device/number.hpp"

// What the kernels on ensembles share. Every width divides a warp, so a thread that steps through
// an ensemble by whole warps stays in one sample.
namespace meshla::cuda {

inline constexpr int ensemble_threads = 256;

MESHLA_DEVICE Index global_thread() {
  return Index{block_index()} * ensemble_threads + thread_index();
}
MESHLA_DEVICE Index all_threads() { return Index{block_count()} * ensemble_threads; }
MESHLA_DEVICE int own_sample(int samples) { return thread_index() & (samples - 1); }

/// A coefficient for each sample, as an argument of a kernel.
template <class V>
struct Coefficients {
  V of[ensemble_widths.back()];

  template <Scalar T>
  static Coefficients from(PerSample<T> values) {
    Coefficients all{};
    std::transform(values.begin(), values.end(), all.of, number<T>);
    return all;
  }

  static Coefficients all(V value) {
    Coefficients all;
    std::fill(std::begin(all.of), std::end(all.of), value);
    return all;
  }
};

/// alpha x + beta y, in which a zero coefficient hides what it multiplies.
template <class V>
MESHLA_DEVICE V weighted_sum(V alpha, V x, V beta, const V& y) {
  const V first = alpha == V{} ? V{} : alpha * x;
  return beta == V{} ? first : multiply_add(beta, y, first);
}

/// Sums over the threads of a block, for each sample apart and in a fixed order.
template <class V>
struct BlockSum {
  V of_warps[ensemble_threads];

  /// All threads call it, and the first `samples` get the sums.
  MESHLA_DEVICE V of(V term, int samples) {
    for (int distance = warp_size / 2; distance >= samples; distance /= 2) {
      term = term + shuffle(term, lane_index() ^ distance);
    }
    of_warps[thread_index()] = term;
    sync_block();
    if (thread_index() < samples) {
      for (int k = warp_size; k < ensemble_threads; k += warp_size) {
        term = term + of_warps[k + thread_index()];
      }
    }
    sync_block();
    return term;
  }

  /// The same for the rows of an ensemble in memory.
  MESHLA_DEVICE V of_rows(const V* terms, Index rows, int samples) {
    V sum{};
    for (Index e = thread_index(); e < rows * samples; e += ensemble_threads) sum = sum + terms[e];
    return of(sum, samples);
  }

  /// Makes the sums this block's row of the ensemble `partial`.
  MESHLA_DEVICE void leave(V term, int samples, V* partial, Index row = block_index()) {
    const V sum = of(term, samples);
    if (thread_index() < samples) partial[row * samples + thread_index()] = sum;
  }
};

/// The second step of a sum over blocks. Row i of y becomes beta times itself, plus alpha times the
/// sum of the i-th `terms` rows of `partial`.
template <class V>
struct AddUp {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 1;
  using Shared = BlockSum<V>;

  Index rows;
  int samples;
  Coefficients<V> alpha;
  const V* partial;
  Index terms;
  Coefficients<V> beta;
  V* y;

  Index blocks() const { return rows; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Index first = Index{block_index()} * samples;
    const V sum = shared.of_rows(partial + first * terms, terms, samples);
    if (const int s = thread_index(); s < samples) {
      y[first + s] = weighted_sum(alpha.of[s], sum, beta.of[s], y[first + s]);
    }
  }
};

}  // namespace meshla::cuda

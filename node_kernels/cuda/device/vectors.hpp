#pragma once

#include "node_kernels/cuda/device/entrywise.hpp"
#include "node_kernels/cuda/device/samples.hpp"

// The vector kernels of SparseKernels. They wait for memory, so each thread starts several loads
// before it uses the first.
namespace meshla::cuda {

/// Visitors of an ensemble as a matrix with a row for each sample.
template <class V>
struct Gather {
  Index samples;
  const LocalIndex* indices;
  const V* from;
  V* to;

  MESHLA_DEVICE void operator()(Index s, Index k) const {
    to[k * samples + s] = from[indices[k] * samples + s];
  }
};

template <class V>
struct ScatterAdd : Gather<V> {
  MESHLA_DEVICE void operator()(Index s, Index k) const {
    V& target = this->to[this->indices[k] * this->samples + s];
    target = target + this->from[k * this->samples + s];
  }
};

/// Leaves an ensemble for each dot in `partial`, with a row for each block.
template <class V>
struct Sweep {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 4;
  static constexpr int batch = sizeof(V) > 8 ? 2 : 4;
  static constexpr int most_updates = SparseKernels<float>::most_updates;
  static constexpr int most_dots = SparseKernels<float>::most_dots;
  using Shared = BlockSum<V>;
  using Batch = V[batch];

  struct Step {
    Coefficients<V> alpha;
    Coefficients<V> beta;
    const V* x;
    V* y;
    const V* weights;
  };
  struct Sum {
    const V* x;
    const V* y;
    const V* weights;
  };

  Index size;
  int samples;
  Index grid;
  V* partial;
  int update_count;
  int dot_count;
  Step updates[most_updates]{};
  Sum dots[most_dots]{};

  Index blocks() const { return grid; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    // Lanes that read different arguments take turns, so they do it only once.
    V alpha[most_updates];
    V beta[most_updates];
    MESHLA_UNROLL
    for (int u = 0; u < most_updates; ++u) {
      alpha[u] = updates[u].alpha.of[own_sample(samples)];
      beta[u] = updates[u].beta.of[own_sample(samples)];
    }
    V sums[most_dots] = {};
    for (Index first = Index{block_index()} * batch * threads + thread_index(); first < size;
         first += batch * all_threads()) {
      const auto left = static_cast<int>(std::min<Index>(size - first, batch * threads));
      MESHLA_UNROLL
      for (int u = 0; u < most_updates; ++u) {
        if (u < update_count) update(updates[u], alpha[u], beta[u], first, left);
      }
      MESHLA_UNROLL
      for (int d = 0; d < most_dots; ++d) {
        if (d < dot_count) add_terms(dots[d], first, left, sums[d]);
      }
    }
    MESHLA_UNROLL
    for (int d = 0; d < most_dots; ++d) {
      if (d < dot_count) shared.leave(sums[d], samples, partial, d * grid + block_index());
    }
  }

  /// Zeros from `left` on.
  static MESHLA_DEVICE void load(const V* from, int left, Batch& to) {
    MESHLA_UNROLL
    for (int k = 0; k < batch; ++k) to[k] = k * threads < left ? from[k * threads] : V{};
  }

  static MESHLA_DEVICE void weigh(const V* weights, Index first, int left, Batch& x) {
    if (weights == nullptr) return;
    Batch w;
    load(weights + first, left, w);
    MESHLA_UNROLL
    for (int k = 0; k < batch; ++k) x[k] = w[k] * x[k];
  }

  static MESHLA_DEVICE void update(const Step& step, V alpha, V beta, Index first, int left) {
    Batch x;
    Batch y;
    load(step.x + first, alpha == V{} ? 0 : left, x);
    load(step.y + first, beta == V{} ? 0 : left, y);
    weigh(step.weights, first, left, x);
    MESHLA_UNROLL
    for (int k = 0; k < batch; ++k) {
      if (k * threads < left) step.y[first + k * threads] = weighted_sum(alpha, x[k], beta, y[k]);
    }
  }

  static MESHLA_DEVICE void add_terms(const Sum& dot, Index first, int left, V& sum) {
    Batch x;
    Batch y;
    load(dot.x + first, left, x);
    load(dot.y + first, left, y);
    weigh(dot.weights, first, left, y);
    MESHLA_UNROLL
    for (int k = 0; k < batch; ++k) sum = multiply_add(conjugated(x[k]), y[k], sum);
  }
};

/// A thread keeps one entry of y while all columns stream by.
template <class V>
struct Combine {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 4;
  static constexpr int batch = sizeof(V) > 8 ? 4 : 8;
  using Shared = NothingShared;

  Index size;
  int samples;
  Index grid;
  Coefficients<V> alpha;
  View<const V> a;
  const V* x;
  Coefficients<V> beta;
  V* y;

  Index blocks() const { return grid; }

  MESHLA_DEVICE void operator()(Shared& /*shared*/) const {
    const int s = own_sample(samples);
    const V own_alpha = alpha.of[s];
    const V own_beta = beta.of[s];
    for (Index e = global_thread(); e < size; e += all_threads()) {
      V sum{};
      for (Index first = 0; first < a.cols(); first += batch) {
        V entries[batch];
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) {
          entries[k] = load_once(a.data() + e + (first + k) * a.ld(), first + k < a.cols());
        }
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) {
          if (first + k < a.cols())
            sum = multiply_add(entries[k], x[(first + k) * samples + s], sum);
        }
      }
      y[e] = weighted_sum(own_alpha, sum, own_beta, y[e]);
    }
  }
};

/// Leaves an ensemble for each column in `partial`, with a row for each of the `shares` of x.
/// Neighbouring blocks take the same share to different columns, so x comes from the cache.
template <class V>
struct InnerProducts {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 4;
  static constexpr int batch = sizeof(V) > 8 ? 4 : 8;
  using Shared = BlockSum<V>;

  Index size;
  int samples;
  View<const V> a;
  const V* x;
  V* partial;
  int groups = static_cast<int>(ceil_div(a.cols(), batch));
  Index shares = 0;

  Index blocks() const { return shares * groups; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Index share = block_index() / groups;
    const Index group = block_index() % groups;
    // Groups of one size, give or take a column, keep pace with each other.
    const Index first = a.cols() * group / groups;
    const auto count = static_cast<int>(a.cols() * (group + 1) / groups - first);
    V sums[batch] = {};
    for (Index e = share * threads + thread_index(); e < size; e += shares * threads) {
      V entries[batch];
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k)
        entries[k] = load_once(a.data() + e + (first + k) * a.ld(), k < count);
      const V factor = x[e];
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k)
        sums[k] = multiply_add(conjugated(entries[k]), factor, sums[k]);
    }
    MESHLA_UNROLL
    for (int k = 0; k < batch; ++k) {
      if (k < count) shared.leave(sums[k], samples, partial, (first + k) * shares + share);
    }
  }
};

}  // namespace meshla::cuda

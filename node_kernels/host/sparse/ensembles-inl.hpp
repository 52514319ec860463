// Sweeps and dense products on ensembles. Compiled once for each target.
#if defined(MESHLA_HOST_SPARSE_ENSEMBLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_SPARSE_ENSEMBLES_INL
#undef MESHLA_HOST_SPARSE_ENSEMBLES_INL
#else
#define MESHLA_HOST_SPARSE_ENSEMBLES_INL
#endif

#include <array>

#include "node_kernels/common/per_sample.hpp"
#include "node_kernels/host/sparse/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// Every number of samples divides this, so entry i of any ensemble is in the same sample as entry
/// i % period, and one kernel serves all widths.
inline constexpr int period = ensemble_widths.back();

/// A value for each entry of a period.
template <Scalar T>
class Periodic {
 public:
  void repeat(const T* values, Index samples) {
    if (samples == 1) {
      std::fill_n(at(0), period, *values);
    } else {
      for (Index k = 0; k < period; k += 4) std::copy_n(values + (k & (samples - 1)), 4, at(k));
    }
  }
  void repeat(T value) { repeat(&value, 1); }

  /// Adds each value to the sum of its sample, and spoils the values.
  void fold_into(T* sums, Index samples) {
    HWY_UNROLL(5)
    for (int half = period / 2; half >= 1; half /= 2) {
      for (int k = 0; k < half && half >= samples; ++k) *at(k) += *at(k + half);
    }
    for (Index s = 0; s < samples; ++s) sums[s] += *at(s);
  }

  T* at(Index i) { return reinterpret_cast<T*>(parts_) + (i & (period - 1)); }
  const T* at(Index i) const { return reinterpret_cast<const T*>(parts_) + (i & (period - 1)); }

 private:
  // Complex numbers would take time to zero themselves.
  alignas(64) Real<T> parts_[period * Lanes<T, 1>::parts];
};

/// An Update, made ready for vectors.
template <Scalar T>
class UpdateStep {
 public:
  void prepare(const Update<T>& update, Index samples) {
    alpha_.repeat(update.alpha.data(), samples);
    beta_.repeat(update.beta.data(), samples);
    // An operand that does not count is not worth a trip to memory: the other one stands in.
    const bool reads_x = !all_zero(update.alpha);
    x_ = reads_x ? update.x : update.y;
    old_y_ = all_zero(update.beta) ? x_ : update.y;
    weights_ = reads_x ? update.weights : nullptr;
    y_ = update.y;
    samples_ = samples;
  }

  /// `entries` starts at a multiple of the period.
  void apply(Range entries) const {
    if (weights_ != nullptr) return apply<true>(entries);
    apply<false>(entries);
  }

 private:
  template <bool Weighted>
  HWY_INLINE void apply(Range entries) const {
    const Index whole = entries.end & -Index{period};
    if (samples_ <= Lanes<T, period>::width) {
      apply<period, Weighted, true>({entries.begin, whole});
    } else {
      apply<period, Weighted, false>({entries.begin, whole});
    }
    apply<1, Weighted, false>({whole, entries.end});
  }

  /// Factors are `Steady` if they are the same in every vector, and then stay in registers.
  template <int Count, bool Weighted, bool Steady>
  HWY_INLINE void apply(Range entries) const {
    using L = Lanes<T, Count>;
    const T* const x = x_;
    const T* const old_y = old_y_;
    const T* const weights = weights_;
    T* const y = y_;
    auto alpha = L::load(alpha_.at(0));
    auto beta = L::load(beta_.at(0));
    HWY_UNROLL(2)
    for (Index i = entries.begin; i < entries.end; i += L::width) {
      if constexpr (!Steady) {
        alpha = L::load(alpha_.at(i));
        beta = L::load(beta_.at(i));
      }
      auto term = L::load(x + i);
      if constexpr (Weighted) term = L::times(L::load(weights + i), term);
      L::store(hn::Add(L::scaled(alpha, term), L::scaled(beta, L::load(old_y + i))), y + i);
    }
  }

  Periodic<T> alpha_;
  Periodic<T> beta_;
  const T* x_;
  const T* old_y_;
  const T* weights_;
  T* y_;
  Index samples_;
};

/// Cuts `entries` into `Streams` equal parts, and reads them side by side.
template <int Count, bool Weighted, int Streams = 1, Scalar T>
HWY_INLINE void add_dot(Dot<T> dot, Range entries, T* totals) {
  using L = Lanes<T, Count>;
  const Index part = entries.size() / Streams;
  Sums<T, Count> sums;
  for (Index first = entries.begin; first < entries.begin + part; first += Count) {
    HWY_UNROLL(1)
    for (Index stream = 0, i = first; stream < Streams; ++stream, i += part) {
      sums.add(dot.x + i, [&](int k) MESHLA_SIMD_LAMBDA {
        const auto y = L::load(dot.y + i + k);
        if constexpr (Weighted) return L::times(L::load(dot.weights + i + k), y);
        return y;
      });
    }
  }
  sums.template visit<Op::adjoint>([&](int k, auto sum) MESHLA_SIMD_LAMBDA {
    L::store(hn::Add(L::load(totals + k), sum), totals + k);
  });
}

/// `entries` starts at a multiple of the period.
template <Scalar T>
HWY_NOINLINE void add_dot(Dot<T> dot, Range entries, Periodic<T>& totals) {
  const Index whole = entries.end & -Index{period};
  if (dot.weights != nullptr) {
    add_dot<period, true>(dot, {entries.begin, whole}, totals.at(0));
    for (Index i = whole; i < entries.end; ++i) add_dot<1, true>(dot, {i, i + 1}, totals.at(i));
  } else {
    add_dot<period, false>(dot, {entries.begin, whole}, totals.at(0));
    for (Index i = whole; i < entries.end; ++i) add_dot<1, false>(dot, {i, i + 1}, totals.at(i));
  }
}

template <Scalar T>
void sweep(VectorShape shape, std::span<const Update<T>> updates, std::span<const Dot<T>> dots,
           T* sums) {
  std::array<UpdateStep<T>, SparseKernels<T>::most_updates> steps;
  std::array<Periodic<T>, SparseKernels<T>::most_dots> totals;
  for (std::size_t u = 0; u < updates.size(); ++u) steps[u].prepare(updates[u], shape.samples);
  for (std::size_t d = 0; d < dots.size(); ++d) totals[d].repeat(0);

  constexpr Index tile = 2048 / sizeof(T);
  for (Index first = 0; first < shape.size(); first += tile) {
    const Range entries{first, std::min(shape.size(), first + tile)};
    for (std::size_t u = 0; u < updates.size(); ++u) steps[u].apply(entries);
    for (std::size_t d = 0; d < dots.size(); ++d) add_dot(dots[d], entries, totals[d]);
  }

  std::fill_n(sums, std::ssize(dots) * shape.samples, 0);
  for (Index d = 0; d < std::ssize(dots); ++d) {
    totals[d].fold_into(sums + d * shape.samples, shape.samples);
  }
}

/// The rows of a dense product that are taken together, as entries. Their piece of the long vector
/// stays in the second-level cache.
template <Scalar T>
inline constexpr Index product_tile = (Index{1} << 17) / sizeof(T);

/// y = alpha A x + beta y for a few columns.
template <int Count, Scalar T>
HWY_INLINE void combine_columns(Range entries, const Periodic<T>& alpha, View<const T> a,
                                const Periodic<T>* x, const Periodic<T>& beta, T* y) {
  using L = Lanes<T, Count>;
  for (Index i = entries.begin; i < entries.end; i += Count) {
    Sums<T, Count> sums;
    for (Index j = 0; j < a.cols(); ++j) sums.add(&a(i, j), x[j].at(i));
    sums.visit([&](int k, auto sum) MESHLA_SIMD_LAMBDA {
      L::store(hn::Add(L::scaled(L::load(alpha.at(i) + k), sum),
                       L::scaled(L::load(beta.at(i) + k), L::load(y + i + k))),
               y + i + k);
    });
  }
}

template <Scalar T>
void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x, PerSample<T> beta,
             T* y) {
  constexpr int count = std::min(period, 4 * Lanes<T, period>::width);
  constexpr Index most_columns = 6;
  const Index passes = std::max<Index>(1, ceil_div(a.cols(), most_columns));
  Periodic<T> alphas;
  Periodic<T> betas;
  std::array<Periodic<T>, most_columns> factors;
  alphas.repeat(alpha.data(), shape.samples);

  for (Index first = 0; first < shape.size(); first += product_tile<T>) {
    const Index end = std::min(shape.size(), first + product_tile<T>);
    const Index whole = end & -Index{count};
    betas.repeat(beta.data(), shape.samples);
    for (Index pass = 0; pass < passes; ++pass) {
      const Range cols{a.cols() * pass / passes, a.cols() * (pass + 1) / passes};
      for (Index j = cols.begin; j < cols.end; ++j) {
        factors[j - cols.begin].repeat(x + j * shape.samples, shape.samples);
      }
      combine_columns<count>({first, whole}, alphas, a.col_block(cols), factors.data(), betas, y);
      combine_columns<1>({whole, end}, alphas, a.col_block(cols), factors.data(), betas, y);
      betas.repeat(1);
    }
  }
}

template <Scalar T>
void add_inner_products(VectorShape shape, View<const T> a, const T* x, T* sums) {
  // One stream gets four fifths of the bandwidth that several do.
  constexpr int streams = 4;
  for (Index first = 0; first < shape.size(); first += product_tile<T>) {
    const Index end = std::min(shape.size(), first + product_tile<T>);
    const Index whole = end & -Index{streams * period};
    for (Index j = 0; j < a.cols(); ++j) {
      Periodic<T> totals;
      totals.repeat(0);
      add_dot<period, false, streams, T>({a.column(j), x}, {first, whole}, totals.at(0));
      add_dot<T>({a.column(j), x}, {whole, end}, totals);
      totals.fold_into(sums + j * shape.samples, shape.samples);
    }
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

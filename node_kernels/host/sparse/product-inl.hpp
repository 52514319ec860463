// The product of a sparse matrix and a vector. Compiled once for each target.
#if defined(MESHLA_HOST_SPARSE_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_SPARSE_PRODUCT_INL
#undef MESHLA_HOST_SPARSE_PRODUCT_INL
#else
#define MESHLA_HOST_SPARSE_PRODUCT_INL
#endif

#include <hwy/cache_control.h>

#include "node_kernels/host/sparse/ensembles-inl.hpp"
#include "node_kernels/host/sparse/layout.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// The scalars in a cache line.
template <Scalar T>
inline constexpr Index line = 64 / sizeof(T);

/// What the product on one batch works with. Each kernel sets out[row] for the rows of its batch.
template <Scalar T, class I>
struct Operands {
  Index groups;
  Index length;
  const T* values;
  const I* indices;
  const NarrowIndex* rows;
  const T* x;
  T* out;
  /// Unless null, diagonals and ensembles also stream their results here.
  T* copy;
  /// Prefetches go to x_ahead[indices[lead]].
  const T* x_ahead;
  Index lead = 64;
};

/// Wide indices may point anywhere, so x is asked for in advance.
template <int Count, Scalar T, class I>
HWY_INLINE void prefetch_x(const Operands<T, I>& p) {
  if constexpr (std::is_same_v<I, LocalIndex>) {
    HWY_UNROLL(8)
    for (int k = 0; k < Count; ++k) __builtin_prefetch(p.x_ahead + p.indices[p.lead + k]);
  }
}

template <Scalar T>
void fill_stage(const Stage& stage, Range places, const T* x, T* to) {
  using L = Lanes<T, 4>;
  for (const Stage::Bin& bin : stage.bins) {
    const Range own = intersect(bin.places, places);
    const T* const band = x + bin.cols.begin;
    if (own.size() * line < T >> bin.cols.size()) {
      for (Index j = 0; j < bin.cols.size(); j += line<T>) __builtin_prefetch(band + j);
    }
    const NarrowIndex* const sources = stage.sources.data();
    for (Index k = own.begin; k < own.end; k += L::width) {
      L::stream(L::gather(band, sources + k), to + k);
    }
  }
  hwy::FlushStream();
}

/// Calls body(group, gap, count) for a constant count of groups, `gap` apart, until all are done.
/// Two streams of values draw a fifth more from memory than one.
template <class Body>
HWY_INLINE void in_two_streams(Index groups, Body body) {
  const Index half = groups / 2;
  for (Index group = 0; group < half; ++group) body(group, half, std::integral_constant<int, 2>{});
  if (groups % 2 != 0) body(groups - 1, 0, std::integral_constant<int, 1>{});
}

template <int Count, Scalar T, class I>
HWY_INLINE void put(const Sums<T, Count>& sums, const Operands<T, I>& p, Index first) {
  sums.visit([&](int k, auto sum) MESHLA_SIMD_LAMBDA {
    Lanes<T, Count>::store(sum, p.out + first + k);
    if (p.copy != nullptr) Lanes<T, Count>::stream(sum, p.copy + first + k);
  });
}

template <Scalar T>
HWY_NOINLINE void multiply_diagonals(Operands<T, LocalIndex> p) {
  constexpr int height = diagonals_height;
  using L = Lanes<T, height>;
  in_two_streams(p.groups, [&](Index group, Index gap, auto count) MESHLA_SIMD_LAMBDA {
    constexpr int n = decltype(count)::value;
    Sums<T, height> sums[n];
    for (Index step = 0; step < p.length; ++step) {
      unrolled<n>([&](int g) MESHLA_SIMD_LAMBDA {
        const Index row = (group + g * gap) * height;
        const T* const values = p.values + row * p.length + step * height;
        const T* const x = p.x + row + p.indices[step];
        sums[g].add(values, [&](int k) MESHLA_SIMD_LAMBDA {
          return L::unless_marked(L::load(values + k), L::load(x + k));
        });
      });
    }
    unrolled<n>([&](int g) MESHLA_SIMD_LAMBDA { put(sums[g], p, (group + g * gap) * height); });
  });
}

/// In a block that is not of full height, the last lanes work on values of the next column in vain.
template <int Width, Scalar T>
HWY_NOINLINE void multiply_blocks(Operands<T, LocalIndex> p, Index height) {
  using L = Lanes<T, block_side>;
  const Index runs = p.length / Width;
  in_two_streams(p.groups, [&](Index group, Index gap, auto count) MESHLA_SIMD_LAMBDA {
    constexpr int n = decltype(count)::value;
    Sums<T, block_side> sums[n];
    for (Index step = 0; step < runs; ++step) {
      unrolled<n>([&](int g) MESHLA_SIMD_LAMBDA {
        const Index run = (group + g * gap) * runs + step;
        const T* const values = p.values + run * Width * height;
        const T* const x = p.x + p.indices[run];
        __builtin_prefetch(p.x + p.indices[run + p.lead / 2]);
        unrolled<Width>([&](int j) MESHLA_SIMD_LAMBDA {
          sums[g].add(values + j * height, [&](int) MESHLA_SIMD_LAMBDA { return L::repeat(x[j]); });
        });
      });
    }
    unrolled<n>([&](int g) MESHLA_SIMD_LAMBDA {
      T* const out = p.out + p.rows[(group + g * gap) * height];
      std::array<T, block_side> results;
      sums[g].store(results.data());
      unrolled<block_side>([&](int i) MESHLA_SIMD_LAMBDA {
        if (i < height) out[i] = results[i];
      });
    });
  });
}

/// Adds the products of the next `Count` entries to `sums`, and moves on.
template <int Count, Scalar T, class I>
HWY_INLINE void add_gathered(Operands<T, I>& p, Sums<T, Count>& sums) {
  prefetch_x<Count>(p);
  sums.add(p.values,
           [&](int k) MESHLA_SIMD_LAMBDA { return Lanes<T, Count>::gather(p.x, p.indices + k); });
  p.values += Count;
  p.indices += Count;
}

template <Scalar T, class I>
HWY_NOINLINE void multiply_slices(Operands<T, I> p) {
  for (Index group = 0; group < p.groups; ++group, p.rows += slice_height) {
    Sums<T, slice_height> sums;
    for (Index step = 0; step < p.length; ++step) add_gathered(p, sums);
    std::array<T, slice_height> results;
    sums.store(results.data());
    for (int i = 0; i < slice_height; ++i) p.out[p.rows[i]] = results[i];
  }
}

template <Scalar T, class I>
HWY_NOINLINE void multiply_rows(Operands<T, I> p) {
  for (Index group = 0; group < p.groups; ++group) {
    Sums<T, 4> sums;
    Sums<T, 1> rest;
    for (Index step = 0; step < p.length / 4; ++step) add_gathered(p, sums);
    for (Index step = 0; step < p.length % 4; ++step) add_gathered(p, rest);
    std::array<T, 5> parts;
    sums.store(parts.data());
    rest.store(&parts[4]);
    p.out[p.rows[group]] = (parts[0] + parts[1]) + (parts[2] + parts[3]) + parts[4];
  }
}

template <int Samples, Scalar T, class I>
HWY_NOINLINE void multiply_ensemble_rows(Operands<T, I> p) {
  const Index half = ceil_div(p.groups, 2);
  for (Index turn = 0; turn < p.groups; ++turn) {
    // Two streams again, a row of each in turn.
    const Index group = turn / 2 + turn % 2 * half;
    Sums<T, Samples> sums;
    for (Index k = group * p.length; k < (group + 1) * p.length; ++k) {
      sums.add(p.values + k * Samples, p.x + Index{p.indices[k]} * Samples);
    }
    put(sums, p, p.rows[group] * Samples);
  }
}

template <Scalar T, class I>
HWY_INLINE void multiply_gathering(Form form, Index samples, const Operands<T, I>& p) {
  if (form == Form::slices) return multiply_slices(p);
  if (samples == 1) return multiply_rows(p);
  if (samples == 4) return multiply_ensemble_rows<4>(p);
  if (samples == 8) return multiply_ensemble_rows<8>(p);
  if (samples == 16) return multiply_ensemble_rows<16>(p);
  multiply_ensemble_rows<32>(p);
}

/// out = A x on the rows of one window.
template <Scalar T>
void multiply_window(const ProductCall<T>& product, const Window& window, T* out, T* copy) {
  const SparseLayout& layout = *product.layout;
  Position at = window.start;
  for (const Batch& batch : layout.batches_of(window)) {
    const Index top = window.rows.begin + batch.first;
    const Index offset = batch.form == Form::diagonals ? batch.first : 0;
    const auto operands = [&]<class I>(const I* indices, Index first_column) {
      return Operands<T, I>{.groups = batch.groups,
                            .length = batch.length,
                            .values = product.values + at.values * layout.samples,
                            .indices = indices,
                            .rows = &layout.listed_rows[top],
                            .x = product.x + first_column * layout.samples,
                            .out = out + offset,
                            .copy = copy == nullptr ? nullptr : copy + offset,
                            .x_ahead = product.x};
    };
    const LocalIndex* const wide = &layout.wide[at.wide];
    if (batch.form == Form::diagonals) {
      multiply_diagonals(operands(wide, top));
    } else if (batch.form == Form::blocks) {
      with_constant<block_side>(batch.width, [&](auto width) MESHLA_SIMD_LAMBDA {
        multiply_blocks<decltype(width)::value>(operands(wide, 0), batch.height);
      });
    } else if (window.reach == Reach::staged) {
      Operands<T, LocalIndex> staged = operands(wide, 0);
      staged.x = product.stage;
      staged.x_ahead = product.stage + 2 * line<T>;
      staged.lead = 0;
      multiply_gathering(batch.form, 1, staged);
    } else if (window.reach == Reach::near) {
      multiply_gathering(batch.form, layout.samples,
                         operands(&layout.narrow[at.narrow], window.base));
    } else {
      multiply_gathering(batch.form, layout.samples, operands(wide, 0));
    }
    at = window.after(batch, at);
  }
}

template <Scalar T>
void multiply(const ProductCall<T>& product, Range windows, T* scratch) {
  const Index samples = product.layout->samples;
  const Probe<T>& probe = product.probe;
  const bool plain = product.alpha == T(1) && product.beta == T(0);
  // If y will not stay in cache anyway, it need not be fetched before it is written.
  const bool past_cache = plain && product.layout->long_vectors &&
                          reinterpret_cast<std::uintptr_t>(product.y) % 64 == 0;
  Periodic<T> totals;
  totals.repeat(0);
  for (Index w = windows.begin; w < windows.end; ++w) {
    const Window& window = product.layout->windows[w];
    const Index first = window.rows.begin * samples;
    const Range entries{0, window.rows.size() * samples};
    const Form last = product.layout->batches_of(window).back().form;
    const bool streamed = past_cache && (samples > 1 || last == Form::diagonals);
    T* const out = plain && !streamed ? product.y + first : scratch;
    multiply_window(product, window, out, streamed ? product.y + first : nullptr);
    if (probe.with != nullptr) add_dot<T>({probe.with + first, out}, entries, totals);
    if (!plain) {
      UpdateStep<T> step;
      step.prepare({{&product.alpha, 1}, out, {&product.beta, 1}, product.y + first}, 1);
      step.apply(entries);
    }
  }
  if (past_cache) hwy::FlushStream();
  if (probe.with != nullptr) totals.fold_into(probe.sums, samples);
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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
};

/// Wide indices may point anywhere, so x is asked for some entries ahead.
template <int Count, Scalar T, class I>
HWY_INLINE void prefetch_x(const T* x, const I* indices) {
  if constexpr (std::is_same_v<I, LocalIndex>) {
    constexpr int ahead = 64;
    HWY_UNROLL(8)
    for (int k = 0; k < Count; ++k) __builtin_prefetch(x + indices[ahead + k]);
  }
}

template <Scalar T>
HWY_NOINLINE void multiply_diagonals(Operands<T, LocalIndex> p) {
  constexpr int height = diagonals_height;
  using L = Lanes<T, height>;
  for (Index group = 0; group < p.groups; ++group, p.x += height, p.out += height) {
    Sums<T, height> sums;
    for (Index step = 0; step < p.length; ++step, p.values += height) {
      const T* const x = p.x + p.indices[step];
      sums.add(p.values, [&](int k) MESHLA_SIMD_LAMBDA {
        return L::unless_marked(L::load(p.values + k), L::load(x + k));
      });
    }
    sums.store(p.out);
  }
}

/// In a block that is not of full height, the last lanes work on values of the next column in vain.
template <int Width, Scalar T>
HWY_NOINLINE void multiply_blocks(Operands<T, LocalIndex> p, int height) {
  using L = Lanes<T, block_side>;
  for (Index group = 0; group < p.groups; ++group, p.rows += height) {
    Sums<T, block_side> sums[2];
    for (Index step = 0; step < p.length; step += Width, ++p.indices) {
      prefetch_x<1>(p.x, p.indices);
      const T* const x = p.x + *p.indices;
      HWY_UNROLL(4)
      for (int j = 0; j < Width; ++j, p.values += height) {
        sums[j % 2].add(p.values, [&](int) MESHLA_SIMD_LAMBDA { return L::repeat(x[j]); });
      }
    }
    sums[0].add(sums[1]);
    std::array<T, block_side> results;
    sums[0].store(results.data());
    HWY_UNROLL(4)
    for (int i = 0; i < block_side; ++i) {
      if (i < height) p.out[p.rows[0] + i] = results[i];
    }
  }
}

/// Adds the products of the next `Count` entries to `sums`, and moves on.
template <int Count, Scalar T, class I>
HWY_INLINE void add_gathered(Operands<T, I>& p, Sums<T, Count>& sums) {
  prefetch_x<Count>(p.x, p.indices);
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
  for (Index group = 0; group < p.groups; ++group) {
    Sums<T, Samples> sums;
    for (Index step = 0; step < p.length; ++step, p.values += Samples) {
      sums.add(p.values, p.x + Index{*p.indices++} * Samples);
    }
    sums.store(p.out + p.rows[group] * Samples);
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
void multiply_window(const SparseProduct<T>& product, const Window& window, T* out) {
  const Layout& layout = *product.layout;
  Position at = window.start;
  for (const Batch& batch : layout.batches_of(window)) {
    const Index top = window.rows.begin + batch.first;
    const auto operands = [&]<class I>(const I* indices, Index first_column, T* first_row) {
      return Operands<T, I>{batch.groups,
                            batch.length,
                            product.values + at.values * layout.samples,
                            indices,
                            &layout.listed_rows[top],
                            product.x + first_column * layout.samples,
                            first_row};
    };
    const LocalIndex* const wide = &layout.wide[at.wide];
    if (batch.form == Form::diagonals) {
      multiply_diagonals(operands(wide, top, out + batch.first));
    } else if (batch.form == Form::blocks) {
      with_constant<block_side>(batch.width, [&](auto width) MESHLA_SIMD_LAMBDA {
        multiply_blocks<decltype(width)::value>(operands(wide, 0, out), batch.height);
      });
    } else if (window.narrow) {
      multiply_gathering(batch.form, layout.samples,
                         operands(&layout.narrow[at.narrow], window.base, out));
    } else {
      multiply_gathering(batch.form, layout.samples, operands(wide, 0, out));
    }
    at = window.after(batch, at);
  }
}

template <Scalar T>
void multiply(const SparseProduct<T>& product, Range windows, T* scratch) {
  const Index samples = product.layout->samples;
  const Probe<T>& probe = product.probe;
  const bool plain = product.alpha == T(1) && product.beta == T(0);
  Periodic<T> totals;
  totals.repeat(0);
  for (Index w = windows.begin; w < windows.end; ++w) {
    const Window& window = product.layout->windows[w];
    const Index first = window.rows.begin * samples;
    const Range entries{0, window.rows.size() * samples};
    T* const out = plain ? product.y + first : scratch;
    multiply_window(product, window, out);
    if (probe.with != nullptr) add_dot<T>({probe.with + first, out}, entries, totals);
    if (!plain) {
      UpdateStep<T> step;
      step.prepare({{&product.alpha, 1}, out, {&product.beta, 1}, product.y + first}, 1);
      step.apply(entries);
    }
  }
  if (probe.with != nullptr) totals.fold_into(probe.sums, samples);
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

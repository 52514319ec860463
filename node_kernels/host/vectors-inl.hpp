// Operations on some rows of a few columns. Compiled once for each target.
#if defined(MESHLA_HOST_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_VECTORS_INL
#undef MESHLA_HOST_VECTORS_INL
#else
#define MESHLA_HOST_VECTORS_INL
#endif

#include <cmath>
#include <utility>

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

inline void record(Breakdown breakdown, Index column) {
  *breakdown.column = std::min(*breakdown.column, breakdown.origin + column);
}

template <Scalar T>
void scale_vector(T factor, T* x, Range rows) {
  const auto f = Simd<T>::factor(factor);
  Simd<T>::for_each(
      rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA { at.store(f.times(at.load(x + i)), x + i); });
}

/// Whether multiplying by `reciprocal` is as good as dividing: it neither overflowed nor lost
/// digits.
template <Scalar T>
bool is_safe_reciprocal(T reciprocal) {
  return std::isnormal(std::abs(std::real(reciprocal)) + std::abs(std::imag(reciprocal)));
}

template <Scalar T>
void divide_vector(T divisor, T* x, Range rows) {
  const T reciprocal = T(1) / divisor;
  if (is_safe_reciprocal(reciprocal)) return scale_vector(reciprocal, x, rows);
  for (Index i = rows.begin; i < rows.end; ++i) x[i] /= divisor;
}

/// y -= a u
template <Scalar T>
void subtract_columns(Input<T> a, const T* u, T* y, Range rows) {
  using S = Simd<T>;
  const Index ahead = 4 * a.ld();
  for (Index first = 0; first < a.cols(); first += 4) {
    with_constant<4>(a.cols() - first, [&](auto count) MESHLA_SIMD_LAMBDA {
      constexpr int n = decltype(count)::value;
      typename S::Factor factors[n];
      const T* columns[n];
      unrolled<n>([&](int j) MESHLA_SIMD_LAMBDA {
        factors[j] = S::factor(u[first + j]);
        columns[j] = a.column(first + j);
      });
      S::for_each(rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
        auto sum = at.load(y + i);
        unrolled<n>([&](int j) MESHLA_SIMD_LAMBDA {
          // A hardware prefetcher would start anew in each column.
          prefetch_far(columns[j] + i + ahead);
          sum = factors[j].subtract_from(sum, at.load(columns[j] + i));
        });
        at.store(sum, y + i);
      });
    });
  }
}

/// a -= x w^T
template <Scalar T>
void subtract_outer_product(const T* x, const T* w, View<T> a, Range rows) {
  using S = Simd<T>;
  for (Index first = 0; first < a.cols(); first += 4) {
    with_constant<4>(a.cols() - first, [&](auto count) MESHLA_SIMD_LAMBDA {
      constexpr int n = decltype(count)::value;
      typename S::Factor factors[n];
      T* columns[n];
      unrolled<n>([&](int j) MESHLA_SIMD_LAMBDA {
        factors[j] = S::factor(w[first + j]);
        columns[j] = a.column(first + j);
      });
      S::for_each(rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
        const auto entries = at.load(x + i);
        unrolled<n>([&](int j) MESHLA_SIMD_LAMBDA {
          at.store(factors[j].subtract_from(at.load(columns[j] + i), entries), columns[j] + i);
        });
      });
    });
  }
}

/// The first row with the largest |re| + |im|, as LAPACK pivots. A NaN never wins. Each vector of x
/// comes from entries(i, access), which may compute and store it on the way.
template <Scalar T, class Entries>
HWY_INLINE Index find_largest(const T* x, Range rows, Entries entries) {
  using S = Simd<T>;
  const auto size = [](auto v) MESHLA_SIMD_LAMBDA {
    if constexpr (Complex<T>) return hn::Add(hn::Abs(v), S::swap_parts(hn::Abs(v)));
    return hn::Abs(v);
  };
  const auto larger = [](auto best, auto v)
                          MESHLA_SIMD_LAMBDA { return hn::IfThenElse(hn::Gt(v, best), v, best); };

  // The search carries no indices: it notes the stretch that holds the best, and looks there again.
  constexpr Index stretch = 32 * S::width;
  auto best = S::zero();
  Range best_rows{};
  for (Index top = rows.begin / stretch * stretch; top < rows.end; top += stretch) {
    const Range part = intersect(rows, {top, top + stretch});
    auto even = S::zero();
    auto odd = S::zero();
    S::for_each(part, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
      // Two chains, taken in turn, hide the latency of the comparison.
      const auto next = larger(even, size(entries(i, at)));
      even = odd;
      odd = next;
    });
    const auto here = larger(even, odd);
    if (!hn::AllFalse(S::tag, hn::Gt(here, best))) {
      best = hn::MaxOfLanes(S::tag, here);
      best_rows = part;
    }
  }
  for (Index i = best_rows.begin; i < best_rows.end; i += S::width) {
    const auto v =
        i + S::width <= rows.end ? S::load(x + i) : typename S::Partial{rows.end - i}.load(x + i);
    const auto lane = hn::FindFirstTrue(S::tag, hn::Eq(size(v), best));
    if (lane >= 0) return i + lane / S::parts;
  }
  return rows.begin;
}

template <Scalar T>
Index find_largest(const T* x, Range rows) {
  return find_largest(x, rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA { return at.load(x + i); });
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

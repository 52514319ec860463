// Magnitudes, and norms of rows and columns. Compiled once for each target.
#if defined(MESHLA_HOST_NORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_NORMS_INL
#undef MESHLA_HOST_NORMS_INL
#else
#define MESHLA_HOST_NORMS_INL
#endif

#include <cmath>
#include <vector>

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// |x|, in the real part of each scalar, with a zero imaginary part.
template <Scalar T>
HWY_INLINE typename Simd<T>::Vec magnitude(typename Simd<T>::Vec x) {
  using S = Simd<T>;
  const auto part = hn::Abs(x);
  if constexpr (Complex<T>) {
    const auto other = S::swap_parts(part);
    const auto large = hn::Max(part, other);
    const auto ratio = hn::Div(hn::Min(part, other), large);
    const auto modulus = hn::Mul(large, hn::Sqrt(hn::MulAdd(ratio, ratio, hn::Set(S::tag, 1))));
    // The plain sum is right for zero, infinity and NaN, where the ratio is not.
    const auto sum = hn::Add(part, other);
    const auto ordinary = hn::And(hn::Gt(sum, S::zero()), hn::IsFinite(large));
    return hn::OddEven(S::zero(), hn::IfThenElse(ordinary, modulus, sum));
  }
  return part;
}

template <Scalar T>
void magnitudes(const T* from, Index count, T* to) {
  Simd<T>::for_each({0, count}, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
    at.store(magnitude<T>(at.load(from + i)), to + i);
  });
}

/// Takes one more size into a norm. For the 2-norm, that is a sum of squares in units of `unit`.
template <LineNorm Norm, class Vec>
HWY_INLINE Vec accumulate(Vec total, Vec size, Vec unit) {
  if constexpr (Norm == LineNorm::max) {
    return hn::IfThenElse(hn::Or(hn::Gt(size, total), hn::IsNaN(size)), size, total);
  } else if constexpr (Norm == LineNorm::one) {
    return hn::Add(total, size);
  } else {
    const Vec ratio =
        hn::IfThenElseZero(hn::Gt(size, hn::Zero(hn::DFromV<Vec>())), hn::Div(size, unit));
    return hn::MulAdd(ratio, ratio, total);
  }
}

/// Totals are of type T, so that they line up with the entries; only their real parts count.
template <LineNorm Norm, Scalar T>
std::vector<T> line_totals(Lines lines, View<const T> a, const Mask& mask,
                           const std::vector<T>& units) {
  using S = Simd<T>;
  constexpr bool scaled = Norm == LineNorm::two;
  std::vector<T> totals(static_cast<size_t>(lines == Lines::rows ? a.rows() : a.cols()));
  for (Index j = 0; j < a.cols(); ++j) {
    const Range rows = mask.rows_in_column(j, a.rows());
    const T* const column = a.column(j);
    if (lines == Lines::rows) {
      S::for_each(rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
        prefetch_far(column + a.ld() + i);
        const auto unit = scaled ? at.load(&units[i]) : S::zero();
        at.store(accumulate<Norm>(at.load(&totals[i]), magnitude<T>(at.load(column + i)), unit),
                 &totals[i]);
      });
      continue;
    }
    const auto unit = hn::Set(S::tag, scaled ? std::real(units[j]) : 0);
    // Three chains, taken in turn, hide the latency of each.
    auto total = S::zero();
    auto second = S::zero();
    auto third = S::zero();
    S::for_each(rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
      prefetch_far(column + a.ld() + i);
      const auto next = accumulate<Norm>(total, magnitude<T>(at.load(column + i)), unit);
      total = second;
      second = third;
      third = next;
    });
    constexpr LineNorm joined = scaled ? LineNorm::one : Norm;
    total = accumulate<joined>(accumulate<joined>(total, second, unit), third, unit);
    const bool by_sum = Norm != LineNorm::max || !hn::AllFalse(S::tag, hn::IsNaN(total));
    totals[j] = by_sum ? S::sum(total) : hn::GetLane(hn::MaxOfLanes(S::tag, total));
  }
  return totals;
}

template <Scalar T>
void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask, Real<T>* norms) {
  const std::vector<T> totals = norm == LineNorm::one
                                    ? line_totals<LineNorm::one, T>(lines, a, mask, {})
                                    : line_totals<LineNorm::max, T>(lines, a, mask, {});
  for (size_t i = 0; i < totals.size(); ++i) norms[i] = std::real(totals[i]);
  if (norm != LineNorm::two) return;
  const std::vector<T> squares = line_totals<LineNorm::two>(lines, a, mask, totals);
  for (size_t i = 0; i < totals.size(); ++i) {
    if (std::isfinite(norms[i])) norms[i] *= std::sqrt(std::real(squares[i]));
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

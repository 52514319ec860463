// SIMD vectors of real or interleaved complex scalars. Compiled once for each target.
#if defined(MESHLA_HOST_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_SIMD_INL
#undef MESHLA_HOST_SIMD_INL
#else
#define MESHLA_HOST_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "node_kernels/host/tile_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool has_32_registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

template <Scalar T>
struct Simd {
  using R = Real<T>;
  using Tag = hn::ScalableTag<R>;
  using Vec = hn::Vec<Tag>;

  static constexpr Tag tag{};
  /// Real numbers in a scalar, and scalars in a vector.
  static constexpr Index parts = Complex<T> ? 2 : 1;
  static constexpr Index width = static_cast<Index>(hn::MaxLanes(tag)) / parts;

  static HWY_INLINE Vec zero() { return hn::Zero(tag); }
  static HWY_INLINE Vec load(const T* p) { return hn::LoadU(tag, reinterpret_cast<const R*>(p)); }
  static HWY_INLINE void store(Vec v, T* p) { hn::StoreU(v, tag, reinterpret_cast<R*>(p)); }

  static HWY_INLINE Vec swap_parts(Vec v) { return hn::Reverse2(tag, v); }
  static HWY_INLINE Vec negate_real(Vec v) { return hn::OddEven(v, hn::Neg(v)); }
  static HWY_INLINE Vec conjugated(Vec v) {
    if constexpr (Complex<T>) return hn::OddEven(hn::Neg(v), v);
    return v;
  }
  static HWY_INLINE R sum(Vec v) { return hn::GetLane(hn::SumOfLanes(tag, v)); }

  /// A scalar, made ready to multiply vectors.
  struct Factor {
    Vec re;
    Vec im;

    HWY_INLINE Vec times(Vec x) const {
      if constexpr (Complex<T>) return hn::MulAdd(swap_parts(x), im, hn::Mul(x, re));
      return hn::Mul(x, re);
    }
    /// y + factor x
    HWY_INLINE Vec add_to(Vec y, Vec x) const {
      if constexpr (Complex<T>) y = hn::MulAdd(swap_parts(x), im, y);
      return hn::MulAdd(x, re, y);
    }
    /// y - factor x
    HWY_INLINE Vec subtract_from(Vec y, Vec x) const {
      if constexpr (Complex<T>) y = hn::NegMulAdd(swap_parts(x), im, y);
      return hn::NegMulAdd(x, re, y);
    }
  };

  static HWY_INLINE Factor factor(T value) {
    return {hn::Set(tag, std::real(value)), negate_real(hn::Set(tag, std::imag(value)))};
  }

  /// Reads and writes whole vectors.
  struct Whole {
    HWY_INLINE Vec load(const T* p) const { return Simd::load(p); }
    HWY_INLINE void store(Vec v, T* p) const { Simd::store(v, p); }
  };

  /// Touches only the first `count` scalars of a vector. The others read as zero.
  struct Partial {
    Index count;

#if HWY_MEM_OPS_MIGHT_FAULT
    HWY_INLINE Vec load(const T* p) const {
      std::array<T, width> padded{};
      std::copy_n(p, count, padded.data());
      return Simd::load(padded.data());
    }
    HWY_INLINE void store(Vec v, T* p) const {
      std::array<T, width> padded;
      Simd::store(v, padded.data());
      std::copy_n(padded.data(), count, p);
    }
#else
    HWY_INLINE auto lanes() const { return hn::FirstN(tag, static_cast<size_t>(count * parts)); }
    HWY_INLINE Vec load(const T* p) const {
      return hn::MaskedLoad(lanes(), tag, reinterpret_cast<const R*>(p));
    }
    HWY_INLINE void store(Vec v, T* p) const {
      hn::BlendedStore(v, lanes(), tag, reinterpret_cast<R*>(p));
    }
#endif
  };

  /// Calls body(i, access) for each vector of `range`, with a Whole or a Partial. Whole vectors
  /// start at multiples of the width, which keeps them within cache lines if index 0 is aligned,
  /// and keeps the order of sums independent of addresses.
  template <class Body>
  static HWY_INLINE void for_each(Range range, Body body) {
    Index i = std::min(range.end, round_up(range.begin, width));
    if (range.begin < i) body(range.begin, Partial{i - range.begin});
    for (; i + width <= range.end; i += width) body(i, Whole{});
    if (i < range.end) body(i, Partial{range.end - i});
  }
};

/// Whether the entries of a row fall into so few sets of the first-level cache that they evict each
/// other. meshla pads its own matrices against that, but a caller's array may not be padded.
template <class T>
bool columns_collide(View<T> a) {
  return a.ld() * sizeof(T) % 1024 == 0;
}

/// Calls body(0), ..., body(Count - 1) inline, so that arrays of vectors stay in registers.
template <int Count, class Body>
HWY_INLINE void unrolled(Body body) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(body);
    body(Count - 1);
  }
}

/// Calls body(std::integral_constant<int, count>), for a count from 1 to Most.
template <int Most, class Body>
HWY_INLINE void with_constant(Index count, Body body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

// For lambdas that use vectors: they need the target's instructions, and must not become calls.
#undef MESHLA_SIMD_LAMBDA
#define MESHLA_SIMD_LAMBDA HWY_ATTR __attribute__((always_inline))

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

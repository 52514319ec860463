// Entrywise products of a fixed number of scalars. Compiled once for each target.
#if defined(MESHLA_HOST_SPARSE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_SPARSE_LANES_INL
#undef MESHLA_HOST_SPARSE_LANES_INL
#else
#define MESHLA_HOST_SPARSE_LANES_INL
#endif

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// A vector of at most `Most` real or interleaved complex scalars.
template <Scalar T, int Most>
struct Lanes {
  using R = Real<T>;
  static constexpr int parts = Complex<T> ? 2 : 1;
  using Tag = hn::CappedTag<R, Most * parts>;
  using Vec = hn::Vec<Tag>;

  static constexpr Tag tag{};
  static constexpr int width = static_cast<int>(hn::MaxLanes(tag)) / parts;

  static HWY_INLINE Vec load(const T* p) { return hn::LoadU(tag, reinterpret_cast<const R*>(p)); }
  static HWY_INLINE void store(Vec v, T* p) { hn::StoreU(v, tag, reinterpret_cast<R*>(p)); }

  /// Past the caches, to an aligned address.
  static HWY_INLINE void stream(Vec v, T* p) { hn::Stream(v, tag, reinterpret_cast<R*>(p)); }

  static HWY_INLINE Vec repeat(T value) {
    if constexpr (Complex<T>) {
      return hn::OddEven(hn::Set(tag, value.imag()), hn::Set(tag, value.real()));
    } else {
      return hn::Set(tag, value);
    }
  }

  /// By scalar loads, which beat the processors' own gathers.
  template <class I>
  static HWY_INLINE Vec gather(const T* x, const I* indices) {
    if constexpr (width == 1) {
      return load(x + indices[0]);
    } else {
      using Half = Lanes<T, width / 2>;
      return hn::Combine(tag, Half::gather(x, indices + width / 2), Half::gather(x, indices));
    }
  }

  static HWY_INLINE Vec times(Vec a, Vec b) {
    if constexpr (Complex<T>) {
      const Vec imaginary = hn::Xor(hn::DupOdd(a), hn::OddEven(hn::Zero(tag), hn::SignBit(tag)));
      return hn::MulAdd(hn::DupEven(a), b, hn::Mul(imaginary, hn::Reverse2(tag, b)));
    } else {
      return hn::Mul(a, b);
    }
  }

  /// Zero where the factor is, whatever `v` holds there.
  static HWY_INLINE Vec scaled(Vec factor, Vec v) {
    Vec any_part = factor;
    if constexpr (Complex<T>) any_part = hn::Or(factor, hn::Reverse2(tag, factor));
    return hn::IfThenZeroElse(hn::Eq(any_part, hn::Zero(tag)), times(factor, v));
  }

  /// `v`, but zero where `marks` is -0.
  static HWY_INLINE Vec unless_marked(Vec marks, Vec v) {
    constexpr hn::RebindToUnsigned<Tag> bits;
    const auto marked = hn::Eq(hn::BitCast(bits, marks), hn::BitCast(bits, hn::SignBit(tag)));
    return hn::IfThenZeroElse(hn::RebindMask(tag, marked), v);
  }
};

/// `Count` running sums of products, in registers.
template <Scalar T, int Count>
class Sums {
 public:
  using L = Lanes<T, Count>;
  using Vec = typename L::Vec;

  HWY_INLINE Sums() {
    HWY_UNROLL(32)
    for (int v = 0; v < vectors; ++v) direct_[v] = crossed_[v] = hn::Zero(L::tag);
  }

  /// Adds a[k] b[k] to each sum k, where b(k) yields the vector that starts at b[k].
  template <class Operand>
  HWY_INLINE void add(const T* a, Operand b) {
    HWY_UNROLL(32)
    for (int v = 0; v < vectors; ++v) {
      const Vec left = L::load(a + v * L::width);
      const Vec right = b(v * L::width);
      direct_[v] = hn::MulAdd(left, right, direct_[v]);
      if constexpr (Complex<T>) {
        crossed_[v] = hn::MulAdd(left, hn::Reverse2(L::tag, right), crossed_[v]);
      }
    }
  }
  HWY_INLINE void add(const T* a, const T* b) {
    add(a, [b](int k) MESHLA_SIMD_LAMBDA { return L::load(b + k); });
  }

  HWY_INLINE void add(const Sums& other) {
    HWY_UNROLL(32)
    for (int v = 0; v < vectors; ++v) {
      direct_[v] = hn::Add(direct_[v], other.direct_[v]);
      crossed_[v] = hn::Add(crossed_[v], other.crossed_[v]);
    }
  }

  /// Calls use(k, vector) with the sums from k on. With Op::adjoint, each a counts as conjugated.
  template <Op A = Op::none, class Use>
  HWY_INLINE void visit(Use use) const {
    HWY_UNROLL(32)
    for (int v = 0; v < vectors; ++v) {
      Vec sum = direct_[v];
      if constexpr (Complex<T>) {
        const Vec even = hn::OddEven(hn::Reverse2(L::tag, crossed_[v]), sum);
        const Vec odd = hn::OddEven(crossed_[v], hn::Reverse2(L::tag, sum));
        sum = A == Op::none ? hn::OddEven(hn::Add(even, odd), hn::Sub(even, odd))
                            : hn::OddEven(hn::Sub(even, odd), hn::Add(even, odd));
      }
      use(v * L::width, sum);
    }
  }

  HWY_INLINE void store(T* to) const {
    visit([to](int k, Vec sum) MESHLA_SIMD_LAMBDA { L::store(sum, to + k); });
  }

 private:
  static constexpr int vectors = Count / L::width;

  /// Products of like parts, and for complex scalars of unlike parts.
  Vec direct_[vectors];
  Vec crossed_[vectors];
};

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#pragma once

#include <bit>
#include <cmath>

#include "meshla/view.hpp"
#include "node_kernels/cuda/device/intrinsics.hpp"

// Scalars as device code sees them: std::complex has no arithmetic there.
namespace meshla::cuda {

template <class R>
struct alignas(2 * sizeof(R)) Pair {
  R re;
  R im;

  friend constexpr Pair operator+(Pair a, Pair b) { return {a.re + b.re, a.im + b.im}; }
  friend constexpr Pair operator-(Pair a, Pair b) { return {a.re - b.re, a.im - b.im}; }
  friend constexpr Pair operator-(Pair a) { return {-a.re, -a.im}; }
  friend constexpr Pair operator*(Pair a, R b) { return {a.re * b, a.im * b}; }
  friend constexpr Pair operator*(Pair a, Pair b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend constexpr bool operator==(Pair, Pair) = default;
};

template <Scalar T>
using Number = std::conditional_t<Complex<T>, Pair<Real<T>>, T>;

template <class V>
inline constexpr bool is_pair = !std::is_floating_point_v<V>;

template <class V>
constexpr auto real_part(V x) {
  if constexpr (is_pair<V>) {
    return x.re;
  } else {
    return x;
  }
}

template <class V>
using Part = decltype(real_part(V{}));

template <class V>
constexpr Part<V> imag_part(V x) {
  if constexpr (is_pair<V>) {
    return x.im;
  } else {
    return 0;
  }
}

template <class V>
constexpr V from_parts(Part<V> re, Part<V> im = 0) {
  if constexpr (is_pair<V>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class V>
constexpr V conjugated(V x) {
  return from_parts<V>(real_part(x), -imag_part(x));
}

/// a b + c, written so that it compiles to fused operations alone.
template <class V>
constexpr V multiply_add(V a, V b, V c) {
  if constexpr (is_pair<V>) {
    return {c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};
  } else {
    return a * b + c;
  }
}

/// |re| + |im|
template <class V>
MESHLA_DEVICE Part<V> size_of(V x) {
  return is_pair<V> ? std::fabs(real_part(x)) + std::fabs(imag_part(x)) : std::fabs(real_part(x));
}

template <class V>
MESHLA_DEVICE Part<V> magnitude_of(V x) {
  const Part<V> size = size_of(x);
  return is_pair<V> && !std::isnan(size) ? std::hypot(real_part(x), imag_part(x)) : size;
}

template <class R>
MESHLA_DEVICE Pair<R> shuffle(Pair<R> x, int lane) {
  return {shuffle(x.re, lane), shuffle(x.im, lane)};
}

/// Of a number well within range. Smith's formula for complex ones squares nothing.
template <class V>
MESHLA_DEVICE V reciprocal(V x) {
  if constexpr (is_pair<V>) {
    const bool flat = std::fabs(x.re) >= std::fabs(x.im);
    const Part<V> large = flat ? x.re : x.im;
    const Part<V> small = flat ? x.im : x.re;
    const Part<V> ratio = small / large;
    const Part<V> scale = normal_reciprocal(large + small * ratio);
    return flat ? V{scale, -ratio * scale} : V{ratio * scale, -scale};
  } else {
    return normal_reciprocal(x);
  }
}

/// Divides by multiplying, also where the plain reciprocal would overflow or be subnormal.
template <class V>
struct Divisor {
  V inverse;
  Part<V> scale;

  static MESHLA_DEVICE Divisor of(V x) {
    using R = Part<V>;
    constexpr R tiny = 8 * std::numeric_limits<R>::min();
    const R size = size_of(x);
    const R scale = size < tiny ? R(0x1p60) : size > 1 / tiny ? R(0x1p-8) : R(1);
    return {reciprocal(x * scale), scale};
  }

  MESHLA_DEVICE V divide(V x) const { return x * scale * inverse; }
};

template <Scalar T>
Number<T> number(T x) {
  return from_parts<Number<T>>(std::real(x), std::imag(x));
}

template <Scalar T>
Number<T>* numbers(T* first) {
  return reinterpret_cast<Number<T>*>(first);
}

template <Scalar T>
const Number<T>* numbers(const T* first) {
  return reinterpret_cast<const Number<T>*>(first);
}

template <Scalar T>
View<Number<T>> numbers(View<T> a) {
  return {numbers(a.data()), a.rows(), a.cols(), a.ld()};
}

template <Scalar T>
View<const Number<T>> numbers(View<const T> a) {
  return {numbers(a.data()), a.rows(), a.cols(), a.ld()};
}

}  // namespace meshla::cuda

// Householder QR of a few columns. Compiled once for each target.
#if defined(MESHLA_HOST_QR_LEAF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_QR_LEAF_INL
#undef MESHLA_HOST_QR_LEAF_INL
#else
#define MESHLA_HOST_QR_LEAF_INL
#endif

#include "node_kernels/host/inner_products-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// Whether the inner products of a column with itself, `square`, and with the others lost nothing
/// to overflow or underflow.
template <Scalar T>
bool in_safe_range(Real<T> square, View<const T> products) {
  constexpr Real<T> tiny = std::numeric_limits<Real<T>>::min() / (epsilon<T> * epsilon<T>);
  for (Index c = 0; c < products.cols(); ++c) {
    const Real<T> size = std::abs(std::real(products(0, c))) + std::abs(std::imag(products(0, c)));
    // With a column of size 1 or so, a tiny product is no more wrong than the other column is tiny.
    if (!(size < 1 / tiny) || (size < tiny && square < Real<T>(0x1p-8))) return false;
  }
  return true;
}

/// Brings the largest entry near 1, exactly, and returns the exponent that undoes it.
template <Scalar T>
int normalize(T* x, Range rows) {
  const T largest = x[find_largest(x, rows)];
  const Real<T> size = std::max(std::abs(std::real(largest)), std::abs(std::imag(largest)));
  if (size == 0 || !std::isfinite(size)) return 0;
  const int exponent = std::ilogb(size) + 1;
  // In two steps, since the whole factor may be past the range of numbers.
  for (const int part : {exponent / 2, exponent - exponent / 2}) {
    scale_vector(T(std::ldexp(Real<T>(1), -part)), x, rows);
  }
  return exponent;
}

/// Scales the reflector in column j and applies it to the later columns, with `weights`, in some
/// rows. The same pass leaves in `products` those of the next column with each column, over `rows`.
template <Scalar T>
HWY_NOINLINE void reflect_and_take_products(View<T> v, Index j, Range rows, T to_reflector,
                                            const T* weights, T* products) {
  using S = Simd<T>;
  // The columns are taken in the order j, j + 1, ..., and then the earlier ones.
  const Index n = v.cols();
  const Index changed = n - j;
  T* columns[qr_leaf_width];
  typename S::Factor factors[qr_leaf_width];
  InnerProduct<T> sums[qr_leaf_width];
  const auto index = [&](int c) { return c < changed ? j + c : c < n ? c - changed : 0; };
  unrolled<qr_leaf_width>([&](int c) MESHLA_SIMD_LAMBDA {
    columns[c] = v.column(index(c));
    factors[c] = S::factor(c == 0 ? to_reflector : weights[index(c)]);
    sums[c] = {S::zero(), S::zero()};
  });
  S::for_each(rows, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
    const auto x = factors[0].times(at.load(columns[0] + i));
    const auto next = factors[1].subtract_from(at.load(columns[1] + i), x);
    at.store(x, columns[0] + i);
    at.store(next, columns[1] + i);
    sums[0].add(next, x);
    sums[1].add(next, next);
    unrolled<qr_leaf_width - 2>([&](int other) MESHLA_SIMD_LAMBDA {
      const int c = other + 2;
      auto y = at.load(columns[c] + i);
      if (c < changed) at.store(y = factors[c].subtract_from(y, x), columns[c] + i);
      sums[c].add(next, y);
    });
  });
  unrolled<qr_leaf_width>([&](int c) MESHLA_SIMD_LAMBDA {
    if (c < n) products[index(c)] = sums[c].total(Op::adjoint);
  });
}

/// The inner products of column j with all columns yield its norm, the weights of its reflector on
/// the later columns, and its column of t. So each column takes one pass.
template <Scalar T>
void qr_leaf(View<T> v, View<T> r, View<T> t) {
  const Index n = v.cols();
  std::array<T, qr_leaf_width> products{};
  for (Index j = 0; j < n; ++j) {
    T* const x = v.column(j);
    const Range below{j + 1, v.rows()};
    const View<T> as_row(products.data(), 1, n);
    const auto take_products = [&] {
      products.fill(0);
      add_inner_products(Op::adjoint, v.col_block({j, j + 1}), v, below, as_row);
      return std::real(products[j]) + std::norm(x[j]);
    };
    if (j == 0) take_products();
    Real<T> square = std::real(products[j]) + std::norm(x[j]);
    int exponent = 0;
    if (!std::isfinite(square) || !in_safe_range<T>(square, as_row)) {
      exponent = normalize(x, {j, v.rows()});
      square = take_products();
      // At a length below 1, no product can exceed the other column's norm.
      if (std::isfinite(square) && square > 1 && !in_safe_range<T>(square, as_row)) {
        const int shortening = std::ilogb(square) / 2 + 1;
        scale_vector(T(std::ldexp(Real<T>(1), -shortening)), x, {j, v.rows()});
        exponent += shortening;
        square = take_products();
      }
    }

    // As in LAPACK, a column that is already real and zero below the diagonal is not reflected.
    const T alpha = x[j];
    const bool reflect = products[j] != T(0) || std::imag(alpha) != 0;
    const Real<T> beta =
        reflect ? -std::copysign(std::sqrt(square), std::real(alpha)) : std::real(alpha);
    const T tau = reflect ? (beta - alpha) / beta : T(0);
    const T to_reflector = reflect ? T(1) / (alpha - beta) : T(0);

    // The reflector's inner product with each column, and then its weight on the later ones.
    std::array<T, qr_leaf_width> w;
    for (Index c = 0; c < n; ++c) {
      w[c] = v(j, c) + conjugate(to_reflector) * products[c];
      if (c > j) w[c] *= conjugate(tau);
    }
    if (j + 1 == n) {
      scale_vector(to_reflector, x, below);
    } else {
      reflect_and_take_products(v, j, {j + 2, v.rows()}, to_reflector, w.data(), products.data());
      x[j + 1] *= to_reflector;
      for (Index c = j + 1; c < n; ++c) {
        v(j, c) -= w[c];
        v(j + 1, c) -= w[c] * x[j + 1];
      }
    }

    for (Index i = 0; i < j; ++i) {
      T sum = 0;
      for (Index c = i; c < j; ++c) sum += t(i, c) * conjugate(w[c]);
      t(i, j) = -tau * sum;
      r(i, j) = std::exchange(x[i], T(0));
      t(j, i) = r(j, i) = 0;
    }
    t(j, j) = tau;
    r(j, j) = exponent == 0 ? beta : std::ldexp(beta, exponent);
    x[j] = 1;
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

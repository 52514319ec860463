// LU, Cholesky and QR of narrow blocks, column by column. Compiled once for each target.
#if defined(MESHLA_HOST_LEAVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_LEAVES_INL
#undef MESHLA_HOST_LEAVES_INL
#else
#define MESHLA_HOST_LEAVES_INL
#endif

#include "node_kernels/host/inner_products-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

inline void record(Breakdown breakdown, Index column) {
  *breakdown.column = std::min(*breakdown.column, breakdown.origin + column);
}

/// Left-looking, so that each column is written only in its own turn.
template <Scalar T>
void lu_leaf(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) {
  const Index m = a.rows();
  for (Index j = 0; j < a.cols(); ++j) {
    T* const column = a.column(j);
    for (Index p = 0; p < j; ++p) {
      for (Index i = p + 1; i < j; ++i) column[i] -= a(i, p) * column[p];
    }
    subtract_columns(a.col_block({0, j}), column, column, {j, m});

    const Index pivot_row = pivoting == Pivoting::partial ? find_largest(column, {j, m}) : j;
    pivots.rows[j] = pivots.origin + pivot_row;
    for (Index c = 0; c < a.cols(); ++c) std::swap(a(j, c), a(pivot_row, c));
    if (column[j] == T(0)) {
      record(breakdown, j);
    } else {
      divide_vector(column[j], column, {j + 1, m});
    }
  }
}

/// Works on a padded lower copy, in which all vectors are whole and the other triangle is free.
template <Scalar T>
void cholesky_leaf(Uplo uplo, View<T> a, Breakdown breakdown) {
  using S = Simd<T>;
  const Index n = a.rows();
  const Index padded = round_up(n, S::width);
  HWY_ALIGN Real<T> buffer[cholesky_leaf_width * cholesky_leaf_width * S::parts];
  const View<T> l(reinterpret_cast<T*>(buffer), padded, n);
  // The lower factor of the transpose of a is the transpose of a's upper factor.
  const Index down = uplo == Uplo::lower ? 1 : a.ld();
  const Index across = uplo == Uplo::lower ? a.ld() : 1;
  const auto stored = [&](Index i, Index j) -> T& { return a.data()[i * down + j * across]; };

  std::fill_n(l.data(), l.size(), T(0));
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) l(i, j) = stored(i, j);
  }
  for (Index j = 0; j < n; ++j) {
    const Range rows{j / S::width * S::width, padded};
    std::array<T, cholesky_leaf_width> row;
    for (Index p = 0; p < j; ++p) row[p] = conjugate(l(j, p));
    subtract_columns(l.col_block({0, j}), row.data(), l.column(j), rows);
    const Real<T> pivot = std::real(l(j, j));
    if (!(pivot > 0)) return record(breakdown, j);
    const Real<T> root = std::sqrt(pivot);
    scale_vector(T(1 / root), l.column(j), rows);
    stored(j, j) = root;
    for (Index i = j + 1; i < n; ++i) stored(i, j) = l(i, j);
  }
}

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

/// One pass of inner products with column j yields its norm, the weights of its reflector on the
/// later columns, and its column of t.
template <Scalar T>
void qr_leaf(View<T> v, View<T> r, View<T> t) {
  const Index n = v.cols();
  for (Index j = 0; j < n; ++j) {
    T* const x = v.column(j);
    const Range below{j + 1, v.rows()};
    std::array<T, qr_leaf_width> w;
    const View<T> products(w.data(), 1, n);
    const auto take_products = [&] {
      w.fill(0);
      add_inner_products(Op::adjoint, v.col_block({j, j + 1}), v, below, products);
      return std::real(w[j]) + std::norm(x[j]);
    };
    Real<T> square = take_products();
    int exponent = 0;
    if (!std::isfinite(square) || !in_safe_range<T>(square, products)) {
      exponent = normalize(x, {j, v.rows()});
      square = take_products();
    }

    // As in LAPACK, a column that is already real and zero below the diagonal is not reflected.
    const T alpha = x[j];
    const bool reflect = w[j] != T(0) || std::imag(alpha) != 0;
    const Real<T> beta =
        reflect ? -std::copysign(std::sqrt(square), std::real(alpha)) : std::real(alpha);
    const T tau = reflect ? (beta - alpha) / beta : T(0);
    const T to_reflector = reflect ? T(1) / (alpha - beta) : T(0);
    scale_vector(to_reflector, x, below);

    // w becomes the reflector's inner product with each column.
    for (Index c = 0; c < n; ++c) w[c] = v(j, c) + conjugate(to_reflector) * w[c];
    for (Index i = 0; i < n; ++i) {
      T sum = 0;
      for (Index c = i; c < j; ++c) sum += t(i, c) * conjugate(w[c]);
      t(i, j) = i < j ? -tau * sum : T(0);
      r(i, j) = i < j ? std::exchange(x[i], T(0)) : T(0);
    }
    t(j, j) = tau;
    r(j, j) = exponent == 0 ? beta : std::ldexp(beta, exponent);
    x[j] = 1;

    for (Index c = j + 1; c < n; ++c) w[c] *= conjugate(tau);
    subtract_outer_product(x, w.data() + j + 1, v.col_block({j + 1, n}), {j, v.rows()});
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

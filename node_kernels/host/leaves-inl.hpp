// LU, Cholesky and QR of narrow blocks, column by column. Compiled once for each target.
#if defined(MESHLA_HOST_LEAVES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_LEAVES_INL
#undef MESHLA_HOST_LEAVES_INL
#else
#define MESHLA_HOST_LEAVES_INL
#endif

#include "node_kernels/host/inner_products-inl.hpp"
#include "node_kernels/host/transpose-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

inline void record(Breakdown breakdown, Index column) {
  *breakdown.column = std::min(*breakdown.column, breakdown.origin + column);
}

/// Brings column J up to date and returns its pivot row, in one pass. That pass also scales the
/// column before it by `reciprocal`.
template <int J, Scalar T>
HWY_NOINLINE Index update_and_search(View<T> a, T reciprocal) {
  using S = Simd<T>;
  T* const column = a.column(J);
  T u[J];
  typename S::Factor factors[J];
  const T* earlier[J];
  unrolled<J>([&](int i) MESHLA_SIMD_LAMBDA {
    earlier[i] = a.column(i);
    u[i] = column[i];
    for (int p = 0; p < i; ++p) u[i] -= earlier[p][i] * u[p];
    column[i] = u[i];
    factors[i] = S::factor(u[i]);
  });
  T* const last = a.column(J - 1);
  const auto scale = S::factor(reciprocal);
  return find_largest(column, {J, a.rows()}, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
    auto x = at.load(column + i);
    unrolled<J - 1>([&](int p) MESHLA_SIMD_LAMBDA {
      x = factors[p].subtract_from(x, at.load(earlier[p] + i));
    });
    const auto multipliers = scale.times(at.load(last + i));
    x = factors[J - 1].subtract_from(x, multipliers);
    at.store(multipliers, last + i);
    at.store(x, column + i);
    return x;
  });
}

/// Left-looking, so that a column is written only in its own turn and the next.
template <Scalar T>
void lu_leaf(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) {
  const Index m = a.rows();
  Index largest = find_largest(a.data(), {0, m});
  for (Index j = 0; j < a.cols(); ++j) {
    const Index pivot_row = pivoting == Pivoting::partial ? largest : j;
    const T pivot = a(pivot_row, j);
    T reciprocal = T(1) / pivot;
    pivots.rows[j] = pivots.origin + pivot_row;
    for (Index c = 0; c < a.cols(); ++c) std::swap(a(j, c), a(pivot_row, c));
    if (pivot == T(0)) {
      record(breakdown, j);
      reciprocal = 1;
    } else if (j + 1 == a.cols() || !is_safe_reciprocal(reciprocal)) {
      divide_vector(pivot, a.column(j), {j + 1, m});
      reciprocal = 1;
    }
    if (j + 1 == a.cols()) return;
    with_constant<lu_leaf_width - 1>(j + 1, [&](auto next) MESHLA_SIMD_LAMBDA {
      largest = update_and_search<decltype(next)::value>(a, reciprocal);
    });
  }
}

/// Cholesky takes this many columns at a time.
inline constexpr int group = 4;
inline constexpr int band_of_group = has_32_registers ? 4 : 2;

/// Subtracts the earlier columns from the group at column j, in some vectors from row i on.
template <int Vectors, Scalar T>
HWY_INLINE void update_group(View<T> l, Index i, Index j) {
  using S = Simd<T>;
  typename S::Vec x[group * Vectors];
  const auto place = [&](int e) { return &l(i + e % Vectors * S::width, j + e / Vectors); };
  unrolled<group * Vectors>([&](int e) MESHLA_SIMD_LAMBDA { x[e] = S::load(place(e)); });
  for (Index p = 0; p < j; ++p) {
    const T* const earlier = l.column(p);
    unrolled<group * Vectors>([&](int e) MESHLA_SIMD_LAMBDA {
      x[e] = S::factor(conjugate(earlier[j + e / Vectors]))
                 .subtract_from(x[e], S::load(earlier + i + e % Vectors * S::width));
    });
  }
  unrolled<group * Vectors>([&](int e) MESHLA_SIMD_LAMBDA { S::store(x[e], place(e)); });
}

/// Factors the updated group at column j, from row `top` on, and leaves its diagonal in `roots`.
/// The chain from one pivot to the next runs in scalars, and the vectors follow.
template <Scalar T>
HWY_INLINE void factor_group(View<T> l, Index top, Index j, Real<T>* roots) {
  using S = Simd<T>;
  T d[group][group];
  Real<T> reciprocals[group];
  unrolled<group>([&](int c) MESHLA_SIMD_LAMBDA {
    for (int r = c; r < group; ++r) {
      d[r][c] = l(j + r, j + c);
      for (int p = 0; p < c; ++p) d[r][c] -= d[r][p] * conjugate(d[c][p]);
    }
    roots[c] = std::sqrt(std::real(d[c][c]));
    reciprocals[c] = 1 / roots[c];
    for (int r = c + 1; r < group; ++r) d[r][c] *= reciprocals[c];
  });
  for (Index i = top; i < l.rows(); i += S::width) {
    typename S::Vec x[group];
    unrolled<group>([&](int c) MESHLA_SIMD_LAMBDA {
      x[c] = S::load(&l(i, j + c));
      for (int p = 0; p < c; ++p) x[c] = S::factor(conjugate(d[c][p])).subtract_from(x[c], x[p]);
      x[c] = hn::Mul(x[c], hn::Set(S::tag, reciprocals[c]));
      S::store(x[c], &l(i, j + c));
    });
  }
}

/// Works on a padded lower copy, in which all vectors are whole and the other triangle is free. The
/// lower factor of the transpose of a is the transpose of a's upper factor.
template <Scalar T>
void cholesky_leaf(Uplo uplo, View<T> a, Breakdown breakdown) {
  using S = Simd<T>;
  constexpr Index unit = std::max<Index>(S::width, group);
  constexpr Index most = cholesky_leaf_width;
  const Index n = a.rows();
  const bool lower = uplo == Uplo::lower;
  HWY_ALIGN Real<T> buffer[(most + S::width) * most * S::parts];
  const View<T> l(reinterpret_cast<T*>(buffer), round_up(n, unit), round_up(n, group),
                  most + S::width);
  const auto copy_column = [](const T* from, T* to, Range rows) MESHLA_SIMD_LAMBDA {
    S::for_each(rows,
                [&](Index i, auto at) MESHLA_SIMD_LAMBDA { at.store(at.load(from + i), to + i); });
  };

  for (Index j = 0; j < l.cols(); ++j) {
    for (const Index top : {j / unit * unit, l.rows() - unit}) std::fill_n(&l(top, j), unit, T(0));
    if (lower && j < n) copy_column(a.column(j), l.column(j), {j, n});
  }
  for_each_piece({0, lower ? 0 : n}, unit, [&](Range js) {
    transpose<T>(Op::transpose, a.block(js, {js.end, n}), l.block({js.end, n}, js));
    for (Index j = js.begin; j < js.end; ++j) {
      for (Index i = j; i < js.end; ++i) l(i, j) = a(j, i);
    }
  });

  std::array<Real<T>, most> roots;
  for (Index j = 0; j < n; j += group) {
    const Index top = j / S::width * S::width;
    for (Index i = top; j > 0 && i < l.rows(); i += band_of_group * S::width) {
      with_constant<band_of_group>((l.rows() - i) / S::width, [&](auto vectors) MESHLA_SIMD_LAMBDA {
        update_group<decltype(vectors)::value>(l, i, j);
      });
    }
    factor_group(l, top, j, &roots[j]);
  }

  for (Index j = 0; j < n; ++j) {
    if (!(roots[j] > 0)) record(breakdown, j);
    if (lower) copy_column(l.column(j), a.column(j), {j, n});
    a(j, j) = roots[j];
  }
  for_each_piece({0, lower ? 0 : n}, unit, [&](Range js) {
    transpose<T>(Op::transpose, l.block({js.end, n}, js), a.block(js, {js.end, n}));
    for (Index j = js.begin; j < js.end; ++j) {
      for (Index i = j + 1; i < js.end; ++i) a(j, i) = l(i, j);
    }
  });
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
    };
    if (j == 0) take_products();
    Real<T> square = std::real(products[j]) + std::norm(x[j]);
    int exponent = 0;
    if (!std::isfinite(square) || !in_safe_range<T>(square, as_row)) {
      exponent = normalize(x, {j, v.rows()});
      take_products();
      square = std::real(products[j]) + std::norm(x[j]);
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

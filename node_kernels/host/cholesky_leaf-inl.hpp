// Cholesky of a small block. Compiled once for each target.
#if defined(MESHLA_HOST_CHOLESKY_LEAF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_CHOLESKY_LEAF_INL
#undef MESHLA_HOST_CHOLESKY_LEAF_INL
#else
#define MESHLA_HOST_CHOLESKY_LEAF_INL
#endif

#include "node_kernels/host/transpose-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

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

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

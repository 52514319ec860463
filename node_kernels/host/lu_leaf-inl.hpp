// LU of a few columns. Compiled once for each target.
#if defined(MESHLA_HOST_LU_LEAF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_LU_LEAF_INL
#undef MESHLA_HOST_LU_LEAF_INL
#else
#define MESHLA_HOST_LU_LEAF_INL
#endif

#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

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

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

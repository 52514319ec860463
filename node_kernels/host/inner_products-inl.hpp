// Products of long columns, which need no packing. Compiled once for each target.
#if defined(MESHLA_HOST_INNER_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_INNER_PRODUCTS_INL
#undef MESHLA_HOST_INNER_PRODUCTS_INL
#else
#define MESHLA_HOST_INNER_PRODUCTS_INL
#endif

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// The running sum of op(x) y over vectors.
template <Scalar T>
struct InnerProduct {
  using S = Simd<T>;
  typename S::Vec straight;
  typename S::Vec crossed;

  HWY_INLINE void add(typename S::Vec x, typename S::Vec y) {
    straight = hn::MulAdd(x, y, straight);
    if constexpr (Complex<T>) crossed = hn::MulAdd(S::swap_parts(x), y, crossed);
  }

  HWY_INLINE T total(Op op) const {
    if constexpr (Complex<T>) {
      if (op == Op::adjoint) return {S::sum(straight), S::sum(S::negate_real(crossed))};
      return {S::sum(S::conjugated(straight)), S::sum(crossed)};
    } else {
      return S::sum(straight);
    }
  }
};

template <int Height, int Width, Scalar T>
HWY_NOINLINE void inner_product_tile(Op op, View<const T> a, View<const T> b, Range rows, View<T> c,
                                     const T* ahead) {
  using S = Simd<T>;
  InnerProduct<T> sums[Height][Width];
  unrolled<Height * Width>([&](int e) MESHLA_SIMD_LAMBDA {
    sums[e / Width][e % Width] = {S::zero(), S::zero()};
  });
  S::for_each(rows, [&](Index p, auto at) MESHLA_SIMD_LAMBDA {
    if constexpr (Width == 1) {
      // Each entry of a is read once, so the columns of a later tile are what will be missing.
      unrolled<Height>([&](int i)
                           MESHLA_SIMD_LAMBDA { prefetch_far(a.column(i + 2 * Height) + p); });
    } else {
      prefetch_far(ahead + p);
    }
    typename S::Vec x[Height];
    unrolled<Height>([&](int i) MESHLA_SIMD_LAMBDA { x[i] = at.load(a.column(i) + p); });
    unrolled<Width>([&](int j) MESHLA_SIMD_LAMBDA {
      const auto y = at.load(b.column(j) + p);
      unrolled<Height>([&](int i) MESHLA_SIMD_LAMBDA { sums[i][j].add(x[i], y); });
    });
  });
  unrolled<Height * Width>([&](int e) MESHLA_SIMD_LAMBDA {
    c(e / Width, e % Width) += sums[e / Width][e % Width].total(op);
  });
}

/// The next tile of a side, cut so that the last one is not left with a single line.
constexpr Index next_tile(Index remaining, Index most) {
  return remaining <= most ? remaining : std::min(most, ceil_div(remaining, 2));
}

/// c += op(a) b over some rows of a and b, where op is transpose or adjoint. Tiles of c outside
/// the mask are left out.
template <Scalar T>
void add_inner_products(Op op, Input<T> a, Input<T> b, Range rows, View<T> c,
                        const Mask& mask = {}) {
  // A row of a tile's sums, the vectors of a and one of b fill the registers.
  constexpr int most_height = Complex<T> ? 2 : (has_32_registers ? 4 : 3);
  constexpr int most_width = Complex<T> && !has_32_registers ? 2 : 4;
  // Short enough that a tile's columns of b stay in the first-level cache.
  constexpr Index stretch = 4096 / sizeof(T);
  const Index step = c.rows() <= most_height || c.cols() == 1 ? 8 * stretch : stretch;

  for (Index top = rows.begin / step * step; top < rows.end; top += step) {
    const Range part = intersect(rows, {top, top + step});
    // Each tile prefetches the next stretch of one column, so that memory works all the time.
    Index turn = 0;
    const auto ahead = [&] {
      const Index column = turn;
      turn = turn + 1 < a.cols() + b.cols() ? turn + 1 : 0;
      return (column < b.cols() ? b.column(column) : a.column(column - b.cols())) + step;
    };
    for (Range js; js.end < c.cols();) {
      js = {js.end, js.end + next_tile(c.cols() - js.end, most_width)};
      const Index bottom = mask.rows_in_column(js.end - 1, c.rows()).end;
      for (Range is{0, mask.rows_in_column(js.begin, c.rows()).begin}; is.end < bottom;) {
        is = {is.end, is.end + next_tile(bottom - is.end, most_height)};
        with_constant<most_height>(is.size(), [&](auto height) MESHLA_SIMD_LAMBDA {
          with_constant<most_width>(js.size(), [&](auto width) MESHLA_SIMD_LAMBDA {
            inner_product_tile<decltype(height)::value, decltype(width)::value>(
                op, a.col_block(is), b.col_block(js), part, c.block(is, js), ahead());
          });
        });
      }
    }
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

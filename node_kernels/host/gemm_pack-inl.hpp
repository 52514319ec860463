// Reorders the operands of gemm for its inner loop. Compiled once for each target.
#if defined(MESHLA_HOST_GEMM_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_GEMM_PACK_INL
#undef MESHLA_HOST_GEMM_PACK_INL
#else
#define MESHLA_HOST_GEMM_PACK_INL
#endif

#include "node_kernels/host/gemm_strip-inl.hpp"
#include "node_kernels/host/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

// A complex product runs as a real one of twice the height and depth (Van Zee's 1m method): b and c
// are read as real arrays, and each column x of a is packed as the two columns x and i x.

/// Packs op(a) as tiles, the last one padded with zeros. For complex scalars it multiplies by
/// alpha.
template <Scalar T>
LeftTiles<Real<T>> pack_left(T alpha, Op op, View<const T> a, T* packed) {
  using S = Simd<T>;
  constexpr Index height = tile_vectors * S::width;
  constexpr Index step = height * S::parts;
  const Index rows = op_rows(op, a);
  const Index depth = op_cols(op, a);
  const Index whole = rows / height * height;
  const auto tile_at = [&](Index row) {
    return View<T>(packed + row * depth * S::parts, std::min(height, rows - row), depth, step);
  };
  const auto factor = S::factor(alpha);
  const auto put = [&](typename S::Vec x, T* to) MESHLA_SIMD_LAMBDA {
    if constexpr (Complex<T>) {
      x = factor.times(x);
      S::store(S::negate_real(S::swap_parts(x)), to + height);
    }
    S::store(x, to);
  };

  if (op == Op::none) {
    // A few columns at a time: long runs on the reading side, whole cache lines on the other.
    for (Index first = 0; first < depth; first += 8) {
      const Index last = std::min(depth, first + 8);
      for (Index row = 0; row < whole; row += height) {
        const View<T> tile = tile_at(row);
        for (Index p = first; p < last; ++p) {
          prefetch_far(&a(row, p) + 8 * a.ld());
          unrolled<tile_vectors>([&](int v) MESHLA_SIMD_LAMBDA {
            put(S::load(&a(row + v * S::width, p)), &tile(v * S::width, p));
          });
        }
      }
    }
    for (Index p = 0; whole < rows && p < depth; ++p) {
      for (Index i = 0; whole + i < rows; i += S::width) {
        const typename S::Partial at{std::min(S::width, rows - whole - i)};
        put(at.load(&a(whole + i, p)), &tile_at(whole)(i, p));
      }
    }
  } else {
    for (Index row = 0; row < rows; row += height) {
      const View<T> tile = tile_at(row);
      if (row == whole) std::fill_n(tile.data(), depth * step, T(0));
      transpose(op, a.col_block({row, row + tile.rows()}), tile);
      for (Index p = 0; Complex<T> && p < depth; ++p) {
        for (Index i = 0; i < height; i += S::width) put(S::load(&tile(i, p)), &tile(i, p));
      }
    }
  }
  return {reinterpret_cast<const Real<T>*>(packed), step, step * depth * S::parts};
}

/// Calls pack(first, count) for each strip of `cols` columns, with a constant count if it is whole.
template <class Pack>
HWY_INLINE void for_each_strip(Index cols, Pack pack) {
  const Index whole = cols / tile_cols * tile_cols;
  for (Index first = 0; first < whole; first += tile_cols) {
    pack(first, std::integral_constant<Index, tile_cols>{});
  }
  if (whole < cols) pack(whole, cols - whole);
}

/// Packs op(b) as strips of tile_cols columns, each row by row.
template <Scalar T>
void pack_right(Op op, View<const T> b, Real<T>* packed) {
  constexpr Index parts = Simd<T>::parts;
  const Index depth = op_rows(op, b);
  if (op == Op::none) {
    const Index ld = b.ld() * parts;
    return for_each_strip(b.cols(), [&](Index first, auto count) MESHLA_SIMD_LAMBDA {
      const auto* HWY_RESTRICT const from = reinterpret_cast<const Real<T>*>(b.column(first));
      Real<T>* HWY_RESTRICT const to = packed + first * depth * parts;
      for (Index p = 0; p < depth * parts; ++p) {
        prefetch_far(from + (tile_cols + p % 8) * ld + p);
        for (Index j = 0; j < count; ++j) to[p * tile_cols + j] = from[p + j * ld];
      }
    });
  }
  const Real<T> sign = op == Op::adjoint ? -1 : 1;
  for (Index top = 0; top < depth; top += 8) {
    for_each_strip(b.rows(), [&](Index first, auto count) MESHLA_SIMD_LAMBDA {
      for (Index p = top; p < std::min(depth, top + 8); ++p) {
        const T* HWY_RESTRICT const from = &b(first, p);
        Real<T>* HWY_RESTRICT const to = packed + (first * depth + p * tile_cols) * parts;
        for (Index j = 0; j < count; ++j) {
          to[j] = std::real(from[j]);
          if constexpr (Complex<T>) to[tile_cols + j] = sign * std::imag(from[j]);
        }
      }
    });
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

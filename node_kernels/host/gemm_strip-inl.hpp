// The inner loop of gemm, in real arithmetic. Compiled once for each target.
#if defined(MESHLA_HOST_GEMM_STRIP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_GEMM_STRIP_INL
#undef MESHLA_HOST_GEMM_STRIP_INL
#else
#define MESHLA_HOST_GEMM_STRIP_INL
#endif

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// The tile of c that is held in registers.
inline constexpr int tile_vectors = has_32_registers ? 3 : 2;
inline constexpr int tile_cols = has_32_registers ? 8 : 6;
template <class R>
inline constexpr Index tile_rows = (tile_vectors * Simd<R>::width);
/// With 16 registers, GCC spills a sum if it may reorder more than two steps.
inline constexpr int unrolled_steps = has_32_registers || HWY_TARGET == HWY_AVX2 ? 4 : 2;

/// Tiles of a, one below the other: entry (i, p) of tile t is at first[t * tile_step + p * step +
/// i].
template <class R>
struct LeftTiles {
  const R* first;
  Index step;
  Index tile_step;

  LeftTiles from(Index tile) const { return {first + tile * tile_step, step, tile_step}; }
};

/// A few columns of b: entry (p, j) is at first[p * step + j * col_step].
template <class R>
struct RightStrip {
  const R* first;
  Index step;
  Index col_step;
  /// What the next strip will read: tile_cols stretches, each as long as the depth.
  const R* next;
  Index next_step;
};

/// c = alpha a b + beta c for a column of whole tiles, where beta is 0 or 1.
template <class R>
struct StripProduct {
  Index tiles;
  Index depth;
  R alpha;
  LeftTiles<R> a;
  RightStrip<R> b;
  R beta;
  R* c;
  Index ldc;
};

/// sum + x y. The compiler's own choice of instruction moves the sums
/// from one to another, which costs 3%.
template <class R, class Vec>
HWY_INLINE Vec accumulate(Vec sum, Vec x, Vec y) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  if constexpr (sizeof(R) == 8) {
    asm volatile("vfmadd231pd %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  } else {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  }
  return Vec{raw};
#else
  return hn::MulAdd(x, y, sum);
#endif
}

/// What is known of a strip's operands. In the last two cases a is packed, so that both steps are
/// constants, and become offsets in the instructions.
enum class Operands { any, b_by_columns, b_packed };

template <int Vectors, int Cols, Operands Known, class R>
HWY_NOINLINE void multiply_strip(const StripProduct<R>& strip) {
  using S = Simd<R>;
  constexpr Index line = 64 / sizeof(R);
  constexpr bool constant_steps = Known != Operands::any;
  constexpr bool b_packed = Known == Operands::b_packed;
  const Index a_step = constant_steps ? tile_rows<R> : strip.a.step;
  const Index b_step = b_packed ? tile_cols : constant_steps ? 1 : strip.b.step;
  const Index col_step = b_packed ? 1 : strip.b.col_step;
  const Index ldc = strip.ldc;
  const bool a_in_place = a_step != tile_rows<R>;

  for (Index tile = 0; tile < strip.tiles; ++tile) {
    const R* a = strip.a.from(tile).first;
    const R* b = strip.b.first;
    const R* ahead = strip.b.next + std::min<Index>(tile, tile_cols - 1) * strip.b.next_step;
    R* const c = strip.c + tile * tile_rows<R>;

    typename S::Vec sums[Cols][Vectors];
    unrolled<Cols * Vectors>(
        [&](int e) MESHLA_SIMD_LAMBDA { sums[e / Vectors][e % Vectors] = S::zero(); });
    // The next tile, which may start the next strip: a shallow product is over before a miss is.
    const R* const next = tile + 1 < strip.tiles ? c + Vectors * S::width : strip.c + Cols * ldc;
    const auto prefetch_next = [&](const R* column) MESHLA_SIMD_LAMBDA {
      unrolled<ceil_div(Vectors * S::width, line)>([&](int l) MESHLA_SIMD_LAMBDA {
        __builtin_prefetch(column + std::min<Index>((l + 1) * line, Vectors * S::width) - 1);
      });
    };

    const auto step = [&](int p) MESHLA_SIMD_LAMBDA {
      typename S::Vec x[Vectors];
      unrolled<Vectors>([&](int v)
                            MESHLA_SIMD_LAMBDA { x[v] = S::load(a + p * a_step + v * S::width); });
      unrolled<Cols>([&](int j) MESHLA_SIMD_LAMBDA {
        const auto y = hn::Set(S::tag, b[p * b_step + j * col_step]);
        unrolled<Vectors>(
            [&](int v) MESHLA_SIMD_LAMBDA { sums[j][v] = accumulate<R>(sums[j][v], x[v], y); });
      });
    };
    const auto advance = [&](int steps) MESHLA_SIMD_LAMBDA {
      a += steps * a_step;
      b += steps * b_step;
      // Or the compiler keeps a pointer for each unrolled step and column, and runs out of
      // registers.
      asm("" : "+r"(a), "+r"(b));
    };
    Index left = strip.depth;
    if (!constant_steps || left < Cols * unrolled_steps) {
      unrolled<Cols>([&](int j) MESHLA_SIMD_LAMBDA { prefetch_next(next + j * ldc); });
    } else {
      // Spread out, or they would take all the buffers that misses on a need too.
#pragma GCC unroll 1
      for (const R* column = next; column != next + Cols * ldc; column += ldc) {
        prefetch_next(column);
        prefetch_far(ahead);
        unrolled<unrolled_steps>(step);
        advance(unrolled_steps);
        ahead += unrolled_steps;
      }
      left -= Cols * unrolled_steps;
    }
    if constexpr (constant_steps) {
      for (; left >= unrolled_steps; left -= unrolled_steps, ahead += unrolled_steps) {
        prefetch_far(ahead);
        unrolled<unrolled_steps>(step);
        advance(unrolled_steps);
      }
    }
    for (; left > 0; --left) {
      if (a_in_place) {
        unrolled<ceil_div(Vectors * S::width, line)>(
            [&](int l) MESHLA_SIMD_LAMBDA { prefetch_far(a + 2 * tile_rows<R> + l * line); });
      }
      step(0);
      advance(1);
    }

    const auto alpha = hn::Set(S::tag, strip.alpha);
    const auto finish = [&](auto combine) MESHLA_SIMD_LAMBDA {
      unrolled<Cols * Vectors>([&](int e) MESHLA_SIMD_LAMBDA {
        R* const to = c + e / Vectors * ldc + e % Vectors * S::width;
        S::store(combine(sums[e / Vectors][e % Vectors], to), to);
      });
    };
    if (strip.beta == 1) {
      finish([&](auto sum, R* old)
                 MESHLA_SIMD_LAMBDA { return hn::MulAdd(sum, alpha, S::load(old)); });
    } else {
      finish([&](auto sum, R* /*old*/) MESHLA_SIMD_LAMBDA { return hn::Mul(sum, alpha); });
    }
  }
}

template <class R>
HWY_INLINE void multiply_strip(Index vectors, Index cols, const StripProduct<R>& strip) {
  if (vectors == tile_vectors && cols == tile_cols && strip.a.step == tile_rows<R>) {
    if (strip.b.step == 1) {
      return multiply_strip<tile_vectors, tile_cols, Operands::b_by_columns>(strip);
    }
    if (strip.b.step == tile_cols && strip.b.col_step == 1) {
      return multiply_strip<tile_vectors, tile_cols, Operands::b_packed>(strip);
    }
  }
  with_constant<tile_vectors>(vectors, [&](auto v) MESHLA_SIMD_LAMBDA {
    with_constant<tile_cols>(cols, [&](auto n) MESHLA_SIMD_LAMBDA {
      multiply_strip<decltype(v)::value, decltype(n)::value, Operands::any>(strip);
    });
  });
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Matrix products: the choice of method, and blocking for the caches. Compiled once for each
// target.
#if defined(MESHLA_HOST_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_GEMM_INL
#undef MESHLA_HOST_GEMM_INL
#else
#define MESHLA_HOST_GEMM_INL
#endif

#include "node_kernels/host/gemm_pack-inl.hpp"
#include "node_kernels/host/inner_products-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// A block of op(a) that is ready for the inner loop.
template <class R>
struct LeftBlock {
  LeftTiles<R> whole;
  /// The tile with the rows that are left over, padded.
  LeftTiles<R> last;
};

/// The product for one strip of c, as a real array. Tiles that the edge of c or of the mask cuts go
/// through a buffer.
template <Scalar T, class R = Real<T>>
HWY_INLINE void multiply_masked_strip(StripProduct<R> strip, const LeftBlock<R>& a, View<T> c,
                                      const Mask& mask, Index first_col) {
  constexpr Index parts = Simd<T>::parts;
  constexpr Index height = tile_rows<R>;
  const auto rows_in = [&](Index j) {
    const Range rows = mask.rows_in_column(first_col + j, c.rows());
    return Range{rows.begin * parts, rows.end * parts};
  };
  const Range in_first = rows_in(0);
  const Range in_last = rows_in(c.cols() - 1);
  if (in_last.end <= in_first.begin) return;
  const Range touched{in_first.begin / height, ceil_div(in_last.end, height)};
  const Range inside = intersect(touched, {ceil_div(in_last.begin, height), in_first.end / height});
  const View<R> real_c(reinterpret_cast<R*>(c.data()), c.rows() * parts, c.cols(), c.ld() * parts);

  const bool adding = strip.beta != 0;
  const auto alpha = Simd<R>::factor(strip.alpha);
  // Finding a column's rows takes divisions, but mostly each end stays or moves down by one.
  const Index span = c.cols() - 1;
  const Range moved{in_last.begin - in_first.begin, in_last.end - in_first.end};
  const auto is_steady = [&](Index by) {
    return by == 0 || (by == span * parts &&
                       mask.cols.global(first_col + span) == mask.cols.global(first_col) + span);
  };
  const bool steady = is_steady(moved.begin) && is_steady(moved.end);
  const Range slope{moved.begin != 0 ? parts : 0, moved.end != 0 ? parts : 0};
  const auto cut_tile = [&](Index tile) MESHLA_SIMD_LAMBDA {
    constexpr Index width = Simd<R>::width;
    const Range rows = intersect({tile * height, (tile + 1) * height},
                                 {in_first.begin / width * width, in_last.end});
    HWY_ALIGN R buffer[height * tile_cols];
    LeftTiles<R> left = (tile + 1) * height > real_c.rows() ? a.last : a.whole.from(tile);
    left.first += rows.begin - tile * height;
    if (rows.begin >= in_last.begin && rows.end <= in_first.end && rows.size() % width == 0) {
      return multiply_strip<R>(rows.size() / width, c.cols(),
                               {1, strip.depth, strip.alpha, left, strip.b, strip.beta,
                                &real_c(rows.begin, 0), real_c.ld()});
    }
    multiply_strip<R>(ceil_div(rows.size(), width), c.cols(),
                      {1, strip.depth, 1, left, strip.b, 0, buffer, height});
    for (Index j = 0; j < c.cols(); ++j) {
      const Range kept = intersect(
          rows, steady ? Range{in_first.begin + j * slope.begin, in_first.end + j * slope.end}
                       : rows_in(j));
      const R* const sums = buffer + j * height;
      R* const column = real_c.column(j);
      Simd<R>::for_each(kept, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
        const auto old = adding ? at.load(column + i) : Simd<R>::zero();
        at.store(alpha.add_to(old, at.load(sums + (i - rows.begin))), column + i);
      });
    }
  };

  for (Index tile = touched.begin; tile < touched.end; ++tile) {
    if (tile == inside.begin && !inside.empty()) {
      strip.tiles = inside.size();
      strip.a = a.whole.from(tile);
      strip.c = &real_c(tile * height, 0);
      strip.ldc = real_c.ld();
      multiply_strip(tile_vectors, c.cols(), strip);
      tile = inside.end - 1;
    } else {
      cut_tile(tile);
    }
  }
}

template <Scalar T>
LeftBlock<Real<T>> prepare_left(const Product<T>& product, bool in_place, T* space) {
  constexpr Index height = tile_rows<Real<T>> / Simd<T>::parts;
  const Index rows = product.c.rows();
  const Index whole = rows / height * height;
  if constexpr (!Complex<T>) {
    if (in_place) {
      return {{product.a.data(), product.a.ld(), height},
              pack_left(product.alpha, Op::none, product.a.row_block({whole, rows}), space)};
    }
  }
  const auto packed = pack_left(product.alpha, product.op_a, product.a, space);
  return {packed, packed.from(whole / height)};
}

/// Whether b is read often enough to be worth packing. A strip of it that is stored by columns, or
/// is transposed but real and short, stays in cache as it lies unless its columns collide.
template <Scalar T>
bool packs_right(const Product<T>& product) {
  const Index rows = product.c.rows();
  const bool colliding = columns_collide(product.b);
  if (product.op_b == Op::none) {
    return rows >= (colliding ? 300 : 1500) && product.c.cols() >= 16 * tile_cols;
  }
  return Complex<T> || product.depth() > 64 || rows >= (colliding ? 48 : 400);
}

/// A product whose depth fits the first-level cache, with a beta of 0 or 1.
template <Scalar T>
void multiply_shallow(const Product<T>& product, bool a_in_place, const PackingSpace& space) {
  using R = Real<T>;
  constexpr Index parts = Simd<T>::parts;
  constexpr Index height = tile_rows<R> / parts;
  const Index depth = product.depth() * parts;
  const Index n = product.c.cols();
  const bool b_transposed = product.op_b != Op::none;
  const bool b_packed = packs_right(product);
  R* const packed_b = reinterpret_cast<R*>(space.right.data());
  if (b_packed) pack_right(product.op_b, product.b, packed_b);
  const R* const b = b_packed ? packed_b : reinterpret_cast<const R*>(product.b.data());
  const Index b_step = b_packed ? tile_cols : b_transposed ? product.b.ld() : 1;
  const Index b_ld = b_packed ? depth : b_transposed ? 1 : product.b.ld() * parts;

  const Range rows{product.mask.rows_in_column(0, product.c.rows()).begin / height * height,
                   product.mask.rows_in_column(n - 1, product.c.rows()).end};
  if (rows.empty()) return;
  const Index most_tiles = std::ssize(space.left) / (tile_rows<R> * depth * Index{sizeof(R)});
  const Index tiles = ceil_div(rows.size(), height);
  const Index block_rows = ceil_div(tiles, ceil_div(tiles, most_tiles)) * height;

  for (Index top = rows.begin; top < rows.end; top += block_rows) {
    const Product<T> block = product.block({top, std::min(rows.end, top + block_rows)}, {0, n});
    const auto a = prepare_left(block, a_in_place, reinterpret_cast<T*>(space.left.data()));
    for (Range js; js.end < n;) {
      js = {js.end, js.end + (b_packed ? std::min<Index>(tile_cols, n - js.end)
                                       : next_tile(n - js.end, tile_cols))};
      const RightStrip<R> strip{b + js.begin * b_ld, b_step, b_packed ? 1 : b_ld,
                                b + (js.end < n ? js.end : 0) * b_ld, b_ld};
      const R alpha = Complex<T> ? 1 : std::real(product.alpha);
      multiply_masked_strip({0, depth, alpha, {}, strip, std::real(product.beta), nullptr, 0}, a,
                            block.c.col_block(js), block.mask, js.begin);
    }
  }
}

template <Scalar T>
void multiply_by_tiles(Product<T> product, const PackingSpace& space) {
  const Index m = product.c.rows();
  const Index n = product.c.cols();
  const Index k = product.depth();
  // Packing a costs about as much as reading it in place for a few strips.
  const bool a_in_place = !Complex<T> && product.op_a == Op::none && n <= 4 * tile_cols;
  // Read in place, each column of a is a stream, and prefetchers follow only so many.
  const Index most_depth = a_in_place ? 32 : 2048 / Index{sizeof(T)};
  const Index depth = k <= most_depth ? k : round_up(ceil_div(k, ceil_div(k, most_depth)), 4);
  const Index most_width = std::ssize(space.right) / (depth * Index{sizeof(T)}) - 2 * tile_cols;
  const Index width =
      packs_right(product) ? round_up(ceil_div(n, ceil_div(n, most_width)), tile_cols) : n;

  for (Index left = 0; left < n; left += width) {
    const Product<T> block = product.block({0, m}, {left, std::min(n, left + width)});
    for (Index p = 0; p < k; p += depth) {
      const Range ps{p, std::min(k, p + depth)};
      Product<T> shallow = block;
      shallow.a = op_block(block.op_a, block.a, {0, m}, ps);
      shallow.b = op_block(block.op_b, block.b, ps, {0, block.c.cols()});
      if (p > 0) shallow.beta = 1;
      multiply_shallow(shallow, a_in_place, space);
    }
  }
}

template <Scalar T>
void multiply_by_inner_products(const Product<T>& product) {
  constexpr Index side = 64;
  HWY_ALIGN Real<T> buffer[side * side * Simd<T>::parts];
  for_each_piece({0, product.c.cols()}, side, [&](Range js) {
    for_each_piece({0, product.c.rows()}, side, [&](Range is) {
      const Product<T> block = product.block(is, js);
      const View<T> sums(reinterpret_cast<T*>(buffer), is.size(), js.size());
      std::fill_n(sums.data(), sums.size(), T(0));
      add_inner_products(block.op_a, block.a, block.b, {0, block.depth()}, sums, block.mask);
      for (Index j = 0; j < js.size(); ++j) {
        const Range rows = block.mask.rows_in_column(j, is.size());
        for (Index i = rows.begin; i < rows.end; ++i) {
          block.c(i, j) = block.alpha * sums(i, j) + (block.beta == T(0) ? T(0) : block.c(i, j));
        }
      }
    });
  });
}

/// c += alpha a b for one column: a is read once, in long runs.
template <Scalar T>
void multiply_by_columns(const Product<T>& product) {
  const Range rows{0, product.c.rows()};
  if (product.beta == T(0)) std::fill_n(product.c.data(), rows.size(), T(0));
  std::array<T, 64> weights;
  for_each_piece({0, product.depth()}, weights.size(), [&](Range ps) {
    for (Index p = ps.begin; p < ps.end; ++p)
      weights[p - ps.begin] = -product.alpha * product.b(p, 0);
    subtract_columns(product.a.col_block(ps), weights.data(), product.c.data(), rows);
  });
}

template <Scalar T>
void gemm(const Product<T>& product, const PackingSpace& space) {
  const Index m = product.c.rows();
  const Index n = product.c.cols();
  const bool masked = !product.mask.covers_all();
  if (product.op_b == Op::none && product.op_a == Op::none) {
    if (n == 1 && !masked) return multiply_by_columns(product);
  } else if (product.op_b == Op::none) {
    // Each inner product ends in a sum across lanes, but no operand has to be transposed, and the
    // tiles follow a mask closely.
    const Index vectors = product.depth() / Simd<T>::width;
    const bool narrow = n <= 24 || m < tile_rows<Real<T>> / Simd<T>::parts;
    if (n == 1 || (narrow && vectors >= 16) || (masked && n <= 64 && vectors >= 64)) {
      return multiply_by_inner_products(product);
    }
  }
  multiply_by_tiles(product, space);
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

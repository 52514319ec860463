// Out-of-place transposition. Compiled once for each target.
#if defined(MESHLA_HOST_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_TRANSPOSE_INL
#undef MESHLA_HOST_TRANSPOSE_INL
#else
#define MESHLA_HOST_TRANSPOSE_INL
#endif

#include "node_kernels/host/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

/// A vector made of 16-byte pieces that lie `step` apart.
template <class Tag, class R>
HWY_INLINE hn::Vec<Tag> load_pieces(Tag tag, const R* first, Index step) {
  constexpr Index pieces = hn::MaxLanes(Tag{}) * sizeof(R) / 16;
  if constexpr (pieces == 1) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_pieces(half, first + pieces / 2 * step, step),
                       load_pieces(half, first, step));
  }
}

/// Interleaves two vectors within each 16 bytes, in units of `Unit`.
template <class Unit, class Vec>
HWY_INLINE void interleave(Vec& a, Vec& b) {
  const hn::DFromV<Vec> tag;
  const hn::Repartition<Unit, decltype(tag)> units;
  const auto x = hn::BitCast(units, a);
  const auto y = hn::BitCast(units, b);
  a = hn::BitCast(tag, hn::InterleaveLower(units, x, y));
  b = hn::BitCast(tag, hn::InterleaveUpper(units, x, y));
}

/// Turns 16 bytes from each of Simd::width columns into whole vectors. The loads do the moves
/// across 16-byte pieces, which would be the slow shuffles.
template <Scalar T>
HWY_INLINE void transpose_sliver(bool conjugating, const T* from, Index from_ld, T* to,
                                 Index to_ld) {
  using S = Simd<T>;
  constexpr int rows = 16 / sizeof(T);
  typename S::Vec v[rows];
  unrolled<rows>([&](int r) MESHLA_SIMD_LAMBDA {
    v[r] = load_pieces(S::tag, reinterpret_cast<const Real<T>*>(from + r * from_ld),
                       rows * from_ld * S::parts);
  });
  if constexpr (rows == 2) interleave<double>(v[0], v[1]);
  if constexpr (rows == 4) {
    interleave<float>(v[0], v[2]);
    interleave<float>(v[1], v[3]);
    interleave<float>(v[0], v[1]);
    interleave<float>(v[2], v[3]);
  }
  unrolled<rows>([&](int r) MESHLA_SIMD_LAMBDA {
    S::store(conjugating ? S::conjugated(v[r]) : v[r], to + r * to_ld);
  });
}

/// to = op(from), where op is transpose or adjoint.
template <Scalar T>
void transpose(Op op, View<const T> from, View<T> to) {
  constexpr Index sliver_rows = 16 / sizeof(T);
  constexpr Index sliver_cols = Simd<T>::width;
  // Few enough rows that the lines being written stay in cache until they are full.
  constexpr Index band = 256;
  const bool conjugating = Complex<T> && op == Op::adjoint;
  const Index rows = from.rows() / sliver_rows * sliver_rows;
  const Index cols = from.cols() / sliver_cols * sliver_cols;

  for (Index top = 0; top < rows; top += band) {
    const Index bottom = std::min(rows, top + band);
    for (Index j = 0; j < cols; j += sliver_cols) {
      for (Index i = top; i < bottom; i += sliver_rows) {
        transpose_sliver(conjugating, &from(i, j), from.ld(), &to(j, i), to.ld());
      }
    }
  }
  for (Index j = rows == from.rows() ? cols : 0; j < from.cols(); ++j) {
    for (Index i = j < cols ? rows : 0; i < from.rows(); ++i) {
      to(j, i) = conjugating ? conjugate(from(i, j)) : from(i, j);
    }
  }
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

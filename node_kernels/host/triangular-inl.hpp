// Solves and products with a small triangle. Compiled once for each target.
#if defined(MESHLA_HOST_TRIANGULAR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MESHLA_HOST_TRIANGULAR_INL
#undef MESHLA_HOST_TRIANGULAR_INL
#else
#define MESHLA_HOST_TRIANGULAR_INL
#endif

#include "node_kernels/host/transpose-inl.hpp"
#include "node_kernels/host/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

// Every case is turned into x u = b or x = b u, with u upper triangular, which runs in SIMD down
// the columns of b. Left-hand cases transpose b, and lower triangles count their indices backward.

template <Scalar T>
struct UpperTriangle {
  Index order;
  const T* first;
  Index row_step;
  Index col_step;
  bool conjugating;
  bool unit;
  /// What multiplies column j at the end: the diagonal entry, or in a solve its reciprocal.
  std::array<T, triangular_leaf_width> scales;

  HWY_INLINE T operator()(Index i, Index j) const {
    const T entry = first[i * row_step + j * col_step];
    return conjugating ? conjugate(entry) : entry;
  }
};

inline constexpr int band_vectors = has_32_registers ? 4 : 2;

/// Finishes `Cols` columns, from column j on, of a band of rows whose columns are `step` apart.
template <bool Solve, int Vectors, int Cols, Scalar T>
HWY_INLINE void finish_columns(const UpperTriangle<T>& u, Index j, T* band, Index step) {
  using S = Simd<T>;
  typename S::Vec x[Cols][Vectors];
  const auto each_vector = [](auto body) MESHLA_SIMD_LAMBDA { unrolled<Vectors>(body); };
  const auto include = [&](int c, T weight, const typename S::Vec* column) MESHLA_SIMD_LAMBDA {
    const auto factor = S::factor(weight);
    each_vector([&](int v) MESHLA_SIMD_LAMBDA {
      x[c][v] =
          Solve ? factor.subtract_from(x[c][v], column[v]) : factor.add_to(x[c][v], column[v]);
    });
  };
  const auto include_earlier_columns = [&]() MESHLA_SIMD_LAMBDA {
    for (Index p = 0; p < j; ++p) {
      typename S::Vec column[Vectors];
      each_vector([&](int v)
                      MESHLA_SIMD_LAMBDA { column[v] = S::load(band + p * step + v * S::width); });
      unrolled<Cols>([&](int c) MESHLA_SIMD_LAMBDA { include(c, u(p, j + c), column); });
    }
  };

  unrolled<Cols>([&](int c) MESHLA_SIMD_LAMBDA {
    each_vector([&](int v) MESHLA_SIMD_LAMBDA {
      const T* const entries = band + (j + c) * step + v * S::width;
      x[c][v] = S::load(entries);
      // The next band: there are more columns than a hardware prefetcher follows.
      prefetch_far(entries + Vectors * S::width);
    });
  });
  if constexpr (Solve) include_earlier_columns();
  unrolled<Cols>([&](int turn) MESHLA_SIMD_LAMBDA {
    const int c = Solve ? turn : Cols - 1 - turn;
    const auto scale = [&]() MESHLA_SIMD_LAMBDA {
      if (u.unit) return;
      const auto factor = S::factor(u.scales[j + c]);
      each_vector([&](int v) MESHLA_SIMD_LAMBDA { x[c][v] = factor.times(x[c][v]); });
    };
    if constexpr (!Solve) scale();
    unrolled<Cols>([&](int p) MESHLA_SIMD_LAMBDA {
      if (p < c) include(c, u(j + p, j + c), x[p]);
    });
    if constexpr (Solve) scale();
  });
  if constexpr (!Solve) include_earlier_columns();
  unrolled<Cols>([&](int c) MESHLA_SIMD_LAMBDA {
    each_vector(
        [&](int v) MESHLA_SIMD_LAMBDA { S::store(x[c][v], band + (j + c) * step + v * S::width); });
  });
}

template <int Vectors, Scalar T>
HWY_NOINLINE void solve_band(const UpperTriangle<T>& u, T* band, Index step) {
  Index j = 0;
  for (; j + 4 <= u.order; j += 4) finish_columns<true, Vectors, 4>(u, j, band, step);
  for (; j < u.order; ++j) finish_columns<true, Vectors, 1>(u, j, band, step);
}

template <int Vectors, Scalar T>
HWY_NOINLINE void multiply_band(const UpperTriangle<T>& u, T* band, Index step) {
  Index j = u.order;
  for (; j >= 4; j -= 4) finish_columns<false, Vectors, 4>(u, j - 4, band, step);
  for (; j > 0; --j) finish_columns<false, Vectors, 1>(u, j - 1, band, step);
}

/// For a diagonal so small or large that its reciprocals will not do.
template <int Vectors, Scalar T>
void solve_band_by_division(const UpperTriangle<T>& u, T* band, Index step) {
  for (Index i = 0; i < Vectors * Simd<T>::width; ++i) {
    for (Index j = 0; j < u.order; ++j) {
      T& x = band[i + j * step];
      for (Index p = 0; p < j; ++p) x -= band[i + p * step] * u(p, j);
      x /= u(j, j);
    }
  }
}

template <Scalar T>
void copy_band(View<const T> from, View<T> to) {
  for (Index j = 0; j < to.cols(); ++j) {
    Simd<T>::for_each({0, to.rows()}, [&](Index i, auto at) MESHLA_SIMD_LAMBDA {
      at.store(at.load(&from(i, j)), &to(i, j));
    });
  }
}

/// Applies u, whose first column is column `start` of the triangle, to bands of `Vectors` vectors.
template <int Vectors, Scalar T>
void apply_in_bands(const UpperTriangle<T>& u, bool solve, bool by_division, bool left, Index start,
                    View<T> b) {
  constexpr Index height = Vectors * Simd<T>::width;
  const Index n = u.order;
  const Index sign = start == 0 ? 1 : -1;
  auto* const kernel = !solve        ? multiply_band<Vectors, T>
                       : by_division ? solve_band_by_division<Vectors, T>
                                     : solve_band<Vectors, T>;
  HWY_ALIGN Real<T> buffer[height * triangular_leaf_width * Simd<T>::parts];
  const Index count = left ? b.cols() : b.rows();
  for (Index first = 0; first < count; first += height) {
    const Range lines{first, std::min(count, first + height)};
    if (!left && lines.size() == height && !columns_collide(b)) {
      kernel(u, &b(first, start), sign * b.ld());
      continue;
    }
    const View<T> band(reinterpret_cast<T*>(buffer), lines.size(), n, height);
    if (lines.size() < height) std::fill_n(band.data(), height * n, T(0));
    if (left) transpose<T>(Op::transpose, b.col_block(lines), band);
    if (!left) copy_band<T>(b.row_block(lines), band);
    kernel(u, band.column(start), sign * height);
    if (left) transpose<T>(Op::transpose, band, b.col_block(lines));
    if (!left) copy_band<T>(band, b.row_block(lines));
  }
}

template <Scalar T>
void triangular(recursive::Triangular task, Side side, Triangle triangle, View<const T> a,
                View<T> b) {
  const Index n = a.rows();
  const bool solve = task == recursive::Triangular::solve;
  const bool left = side == Side::left;
  const bool transposed = left == (triangle.op == Op::none);
  const bool backward = left != triangle.acts_as_lower();
  const Index start = backward ? n - 1 : 0;
  const Index sign = backward ? -1 : 1;

  UpperTriangle<T> u{n,
                     &a(start, start),
                     sign * (transposed ? a.ld() : 1),
                     sign * (transposed ? 1 : a.ld()),
                     triangle.op == Op::adjoint,
                     triangle.diagonal == Diagonal::unit,
                     {}};
  bool by_division = false;
  for (Index j = 0; j < n && !u.unit; ++j) {
    u.scales[j] = solve ? T(1) / u(j, j) : u(j, j);
    by_division |= !is_safe_reciprocal(u.scales[j]);
  }

  // What would leave a band half empty goes one vector at a time.
  constexpr Index height = band_vectors * Simd<T>::width;
  const Index count = left ? b.cols() : b.rows();
  const Index cut = 2 * (count % height) > height ? count : count / height * height;
  const auto part = [&](Range lines) { return left ? b.col_block(lines) : b.row_block(lines); };
  apply_in_bands<band_vectors>(u, solve, by_division, left, start, part({0, cut}));
  apply_in_bands<1>(u, solve, by_division, left, start, part({cut, count}));
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

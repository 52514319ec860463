#pragma once

#include "meshla/view.hpp"

namespace meshla {

/// Where one rank's indices stand among the global ones: runs of `block`, `gap` apart.
struct IndexMap {
  Index first = 0;  ///< The global index of local index 0.
  Index block = 1;
  Index phase = 0;  ///< How far into its run local index 0 is.
  Index gap = 0;

  constexpr Index global(Index local) const {
    return first + local + (gap == 0 ? 0 : (local + phase) / block * gap);
  }

  /// How many local indices stand before the global index `limit`.
  constexpr Index count_below(Index limit) const {
    if (limit <= first) return 0;
    if (gap == 0) return limit - first;
    const Index span = limit - first + phase;
    const Index rest = span % (block + gap);
    return span / (block + gap) * block + (rest < block ? rest : block) - phase;
  }

  /// The same map, with `local` as its index 0.
  constexpr IndexMap from(Index local) const {
    return {global(local), block, gap == 0 ? 0 : (local + phase) % block, gap};
  }
};

/// The entries of a view that a kernel writes: those whose global row minus global column lies in
/// [lowest, highest]. On one rank's share of a distributed matrix, a triangle is a staircase.
struct Mask {
  static constexpr Index unbounded = Index{1} << 60;

  Index lowest = -unbounded;
  Index highest = unbounded;
  IndexMap rows{};
  IndexMap cols{};

  static constexpr Mask lower() { return {0, unbounded}; }
  static constexpr Mask upper() { return {-unbounded, 0}; }
  static constexpr Mask triangle(Uplo uplo) { return uplo == Uplo::lower ? lower() : upper(); }
  static constexpr Mask strictly_lower() { return {1, unbounded}; }
  static constexpr Mask strictly_upper() { return {-unbounded, -1}; }
  static constexpr Mask diagonal() { return {0, 0}; }

  constexpr bool covers_all() const { return lowest == -unbounded && highest == unbounded; }

  /// The rows inside the mask in column `j` of a view of `height` rows. Neither end falls as j
  /// grows.
  constexpr Range rows_in_column(Index j, Index height) const {
    if (covers_all()) return {0, height};
    const Index column = cols.global(j);
    const Index begin = lowest == -unbounded ? 0 : rows.count_below(column + lowest);
    const Index end = highest == unbounded ? height : rows.count_below(column + highest + 1);
    return {begin < height ? begin : height, end < height ? end : height};
  }

  /// The mask for the block of the view that starts at (i, j).
  constexpr Mask from(Index i, Index j) const {
    return {lowest, highest, rows.from(i), cols.from(j)};
  }
};

}  // namespace meshla

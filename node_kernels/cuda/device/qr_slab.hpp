#pragma once

#include "node_kernels/cuda/device/mailbox.hpp"

namespace meshla::cuda {

/// Some rows of a panel in the registers of four neighbouring lanes, each of which has every fourth
/// column. The registers rotate after every four steps, so that the current column is in slot 0.
template <class V, int Rows, int Width>
struct Slab {
  static constexpr int width = Width;
  static constexpr int slots = width / 4;

  Index first;
  int stride;
  V entries[Rows][slots];

  /// The column in a slot during step j.
  static MESHLA_DEVICE int column(int slot, int j) {
    return (4 * (slot + j / 4) + lane_index() % 4) % width;
  }

  /// Calls visit(row, column, entry).
  template <class Visit>
  MESHLA_DEVICE void for_each(int j, Visit visit) {
    MESHLA_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      MESHLA_UNROLL
      for (int r = 0; r < Rows; ++r) visit(first + r * stride, column(slot, j), entries[r][slot]);
    }
  }

  MESHLA_DEVICE void load(View<V> a, int j) {
    for_each(j, [&](Index i, int c, V& x) { x = i < a.rows() && c < a.cols() ? a(i, c) : V{}; });
  }

  MESHLA_DEVICE void store(View<V> a, int j) {
    for_each(j, [&](Index i, int c, V& x) {
      if (i < a.rows() && c < a.cols()) a(i, c) = x;
    });
  }

  MESHLA_DEVICE void rotate() {
    MESHLA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const V oldest = entries[r][0];
      MESHLA_UNROLL
      for (int slot = 1; slot < slots; ++slot) entries[r][slot - 1] = entries[r][slot];
      entries[r][slots - 1] = oldest;
    }
  }

  /// Column j below the diagonal. Only the first row of a slab can be in the top square.
  MESHLA_DEVICE void fetch_column(int j, V (&x)[Rows]) const {
    MESHLA_UNROLL
    for (int r = 0; r < Rows; ++r) x[r] = shuffle(entries[r][0], lane_index() / 4 * 4 + j % 4);
    if (first <= j) x[0] = V{};
  }

  MESHLA_DEVICE void add_products(const V (&x)[Rows], V (&products)[slots]) const {
    MESHLA_UNROLL
    for (int e = 0; e < Rows * slots; ++e) {
      V& sum = products[e % slots];
      sum = multiply_add(conjugated(x[e / slots]), entries[e / slots][e % slots], sum);
    }
  }

  /// Subtracts v weights, where v is x times `scale` under a one, and stores v in column j.
  MESHLA_DEVICE void reflect(int j, const V (&x)[Rows], V scale, const V (&weights)[slots]) {
    MESHLA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const V v = r == 0 && first == j ? from_parts<V>(1) : x[r] * scale;
      MESHLA_UNROLL
      for (int slot = 0; slot < slots; ++slot) {
        entries[r][slot] = multiply_add(-v, weights[slot], entries[r][slot]);
      }
      if (lane_index() % 4 == j % 4 && (r > 0 || first >= j)) entries[r][0] = v;
    }
  }
};

}  // namespace meshla::cuda

#pragma once

#include "node_kernels/cuda/device/mailbox.hpp"

// What joins the narrow panels of a wider QR.
namespace meshla::cuda {

/// y = t^H times the sum of the slices of a product, except for zeros in the columns of `skipped`.
/// A block takes one column.
template <class V>
struct WeighSlices {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  static constexpr int warps = threads / warp_size;
  struct Shared {
    V sums[warps][warp_size];
    V parts[warps][warp_size];
  };

  View<const V> t;
  /// Side by side, each as large as y.
  View<const V> slices;
  Range skipped;
  View<V> y;

  Index blocks() const { return y.cols(); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int i = lane_index();
    const int warp = warp_index();
    const Index j = block_index();
    const bool active = i < y.rows() && (j < skipped.begin || j >= skipped.end);
    constexpr int share = warp_size / warps;
    V factors[share];
    MESHLA_UNROLL
    for (int k = 0; k < share; ++k) {
      factors[k] = active && warp * share + k <= i ? conjugated(t(warp * share + k, i)) : V{};
    }
    V sum{};
    for (Index c = j + warp * y.cols(); active && c < slices.cols(); c += warps * y.cols()) {
      sum = sum + slices(i, c);
    }
    shared.sums[warp][i] = sum;
    sync_block();
    V part{};
    MESHLA_UNROLL
    for (int k = 0; k < share; ++k) {
      part = multiply_add(factors[k], total(shared.sums, warp * share + k), part);
    }
    shared.parts[warp][i] = part;
    sync_block();
    if (warp == 0 && i < y.rows()) y(i, j) = total(shared.parts, i);
  }

  static MESHLA_DEVICE V total(const V (&parts)[warps][warp_size], int i) {
    V sum = parts[0][i];
    MESHLA_UNROLL
    for (int k = 1; k < warps; ++k) sum = sum + parts[k][i];
    return sum;
  }
};

/// Outside the diagonal blocks: r takes what is above them in v, and all else becomes zero.
template <class V>
struct SeparateR {
  int block;
  View<V> v;
  View<V> r;
  View<V> t;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    if (static_cast<int>(i) / block == static_cast<int>(j) / block) return;
    r(i, j) = i < j ? v(i, j) : V{};
    t(i, j) = V{};
    if (i < j) v(i, j) = V{};
  }
};

}  // namespace meshla::cuda

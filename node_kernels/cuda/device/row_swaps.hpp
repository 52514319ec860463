#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/device/number.hpp"

// A sequence of swaps is first reduced to its net effect, in which each row moves once and all can
// move at the same time. Slot 2j stands for row j, and slot 2j + 1 for its partner.
namespace meshla::cuda {

inline constexpr int most_swaps = 512;

struct alignas(16) Move {
  Index from;
  Index to;
};

/// Follows the row of one slot through all the steps. All threads of the block call it.
MESHLA_DEVICE Move follow_row(Pivots pivots, Direction direction, int slot, Index* partners) {
  const auto count = static_cast<int>(pivots.count);
  for (int step = thread_index(); step < count; step += thread_count()) {
    partners[step] = pivots.rows[step] - pivots.origin;
  }
  sync_block();
  if (slot >= 2 * count) return {};
  const Index start = slot % 2 == 0 ? slot / 2 : partners[slot / 2];
  Index row = start;
  for (int step = 0; step < count; ++step) {
    const Index partner = partners[step];
    row = row == step ? partner : row == partner ? step : row;
  }
  return direction == Direction::forward ? Move{start, row} : Move{row, start};
}

struct PlanMoves {
  static constexpr int threads = 128;
  static constexpr int resident_blocks = 1;
  struct Shared {
    Index partners[most_swaps];
  };

  Pivots pivots;
  Direction direction;
  Move* moves;

  Index blocks() const { return ceil_div(2 * pivots.count, threads); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int slot = block_index() * threads + thread_index();
    moves[slot] = follow_row(pivots, direction, slot, shared.partners);
  }
};

/// A block moves all the rows in a few columns.
template <class V>
struct MoveRows {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  static constexpr int per_thread = 4;
  /// Up to here each block plans for itself, which is faster than one more launch.
  static constexpr int few_swaps = 64;
  struct Shared {
    Index partners[few_swaps];
  };
  static_assert(2 * most_swaps <= threads * per_thread);

  Pivots pivots;
  Direction direction;
  /// Null with few swaps.
  const Move* planned;
  View<V> a;
  int slot_bits = static_cast<int>(std::bit_width(static_cast<std::size_t>(2 * pivots.count - 1)));
  int cols_per_block = threads * per_thread >> slot_bits;

  Index blocks() const { return ceil_div(a.cols(), cols_per_block); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int last_slot = (1 << slot_bits) - 1;
    Move move{};
    if (planned == nullptr) {
      move = follow_row(pivots, direction, thread_index() & last_slot, shared.partners);
    }
    V values[per_thread] = {};
    V* targets[per_thread] = {};
    MESHLA_UNROLL
    for (int k = 0; k < per_thread; ++k) {
      const int item = k * threads + thread_index();
      const int slot = item & last_slot;
      const Index j = Index{block_index()} * cols_per_block + (item >> slot_bits);
      if (planned != nullptr) move = slot < 2 * pivots.count ? planned[slot] : Move{};
      if (move.from == move.to || j >= a.cols()) continue;
      values[k] = a(move.from, j);
      targets[k] = &a(move.to, j);
    }
    sync_block();
    MESHLA_UNROLL
    for (int k = 0; k < per_thread; ++k) {
      if (targets[k] != nullptr) *targets[k] = values[k];
    }
  }
};

}  // namespace meshla::cuda

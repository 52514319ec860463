#pragma once

#include "node_kernels/cuda/device/number.hpp"

// The blocks that hold a panel talk once for each column. A message is a row of the panel: 32 real
// words, one for each lane, with the imaginary parts of a complex row in the upper 16.
namespace meshla::cuda {

template <class V>
inline constexpr int panel_width = is_pair<V> ? warp_size / 2 : warp_size;
inline constexpr int panel_threads = 256;
inline constexpr int panel_rows_per_thread = 2;
inline constexpr int largest_cluster = 16;

/// The entry in column lane % panel_width, from the word of each lane.
template <class V>
MESHLA_DEVICE V from_words(Part<V> word) {
  if constexpr (is_pair<V>) {
    const int column = lane_index() % panel_width<V>;
    return {shuffle(word, column), shuffle(word, column + panel_width<V>)};
  } else {
    return word;
  }
}

/// The word of this lane, from the entry in column lane % panel_width.
template <class V>
MESHLA_DEVICE Part<V> to_word(V entry) {
  return is_pair<V> && lane_index() >= panel_width<V> ? imag_part(entry) : real_part(entry);
}

MESHLA_DEVICE std::uint64_t bits_of(double word) { return __builtin_bit_cast(std::uint64_t, word); }

template <class R>
MESHLA_DEVICE R word_in(Packet packet) {
  return static_cast<R>(__builtin_bit_cast(double, packet.bits));
}

/// Where the blocks of one launch leave their messages.
struct Board {
  /// In device memory. Null for a cluster, whose blocks write to each other's shared memory.
  Packet* packets;
  /// No packet there has a higher tag.
  std::uint32_t last_tag;

  /// For each of two rounds: a row and one more packet for each block, and a row to spare.
  static constexpr int size(int blocks) { return 2 * ((warp_size + 1) * blocks + warp_size); }
};

/// Readers poll the packets themselves, so a round costs one trip and no fence. Rounds alternate
/// between two sets of packets; that is enough if in each round every block hears from every other,
/// and passes a barrier before the next.
class Mailbox {
 public:
  struct Shared {
    Packet packets[Board::size(largest_cluster)];
  };

  MESHLA_DEVICE Mailbox(Board board, Shared& shared)
      : in_cluster_(board.packets == nullptr && block_count() > 1),
        packets_(board.packets == nullptr ? shared.packets : board.packets),
        tag_(board.last_tag) {
    if (!in_cluster_) return;
    for (int k = thread_index(); k < Board::size(block_count()); k += thread_count()) {
      shared.packets[k] = {};
    }
    sync_cluster();
  }

  /// No block may end while another can still write to it.
  MESHLA_DEVICE void close() const {
    if (in_cluster_) sync_cluster();
  }

  static MESHLA_DEVICE int row_slot(int block) { return block * warp_size + lane_index(); }
  static MESHLA_DEVICE int spare_slot(int which) { return block_count() * warp_size + which; }

  MESHLA_DEVICE void next_round() { ++tag_; }

  /// Every warp calls it with the same arguments, and they share the work.
  MESHLA_DEVICE void post(int slot, std::uint64_t bits, std::uint32_t extra = 0) const {
    if (in_cluster_) {
      for (int block = warp_index(); block < block_count(); block += warp_count()) {
        store_packet(in_block(at(slot), block), {bits, extra, tag_});
      }
    } else if (warp_index() == 0) {
      store_packet(at(slot), {bits, extra, tag_});
    }
  }

  /// May be of an earlier round. Several of these can be under way at once.
  MESHLA_DEVICE Packet peek(int slot) const { return load_packet(at(slot)); }

  MESHLA_DEVICE Packet await(int slot, Packet peeked) const {
    while (peeked.tag != tag_) {
      keep_waiting();
      peeked = peek(slot);
    }
    return peeked;
  }

  /// Calls take(packet) for `count` slots, `stride` apart, in their order.
  template <class Take>
  MESHLA_DEVICE void await_each(int slot, int stride, int count, Take take) const {
    constexpr int batch = 4;
    for (; count > 0; count -= batch, slot += batch * stride) {
      Packet peeked[batch] = {};
      for (bool missing = true; missing;) {
        missing = false;
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) {
          if (k < count) peeked[k] = peek(slot + k * stride);
        }
        MESHLA_UNROLL
        for (int k = 0; k < batch; ++k) missing |= k < count && peeked[k].tag != tag_;
        if (missing) keep_waiting();
      }
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (k < count) take(peeked[k]);
      }
    }
  }

 private:
  MESHLA_DEVICE Packet* at(int slot) const {
    return packets_ + (tag_ % 2 == 0 ? 0 : Board::size(block_count()) / 2) + slot;
  }

  bool in_cluster_;
  Packet* packets_;
  std::uint32_t tag_;
};

}  // namespace meshla::cuda

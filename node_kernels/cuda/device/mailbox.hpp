#pragma once

#include "node_kernels/cuda/device/number.hpp"

// The blocks that hold a panel talk once for each column. A long message is a row of the panel:
// 32 real words, one for each lane, with the imaginary parts of a complex row in the upper 16.
namespace meshla::cuda {

template <class V>
inline constexpr int panel_width = is_pair<V> ? warp_size / 2 : warp_size;
/// Of a panel that is too tall for the registers at the full width.
template <class V>
inline constexpr int narrow_panel_width = panel_width<V> / 4;
inline constexpr int panel_threads = 256;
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

  /// For each of two rounds: a row for each block, and eight to spare.
  static constexpr int size(int blocks) { return 2 * warp_size * (blocks + 8); }
};

/// Readers poll the packets themselves, so a round costs one trip and no fence. Rounds alternate
/// between two sets of packets; that is enough if in each round every block hears from every other,
/// and passes a barrier before the next.
class Mailbox {
 public:
  /// The words of a message that a single thread can take in.
  static constexpr int short_message = 8;
  static_assert(short_message * largest_cluster <= panel_threads / 2);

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
  MESHLA_DEVICE void post(int slot, std::uint64_t bits) const {
    deliver(warp_index(), warp_count(), slot, bits);
  }

  MESHLA_DEVICE void post_alone(int slot, std::uint64_t bits) const { deliver(0, 1, slot, bits); }

  /// Each thread gives word thread_index() % short_message, and they share the work.
  MESHLA_DEVICE void post_short(std::uint64_t bits, std::uint32_t extra) const {
    const int block = thread_index() / short_message;
    Packet* const packet = at(thread_index() % short_message * block_count() + block_index());
    if (block < (in_cluster_ ? block_count() : 1)) {
      store_packet(in_cluster_ ? in_block(packet, block) : packet, {bits, extra, tag_});
    }
  }

  /// The first `words` of the short message of a block.
  template <int Words>
  MESHLA_DEVICE void await_short(int block, int words, Packet (&packets)[Words]) const {
    await_batch(block, block_count(), words, packets);
  }

  MESHLA_DEVICE Packet await(int slot) const {
    Packet packet[1];
    await_batch(slot, 0, 1, packet);
    return packet[0];
  }

  /// Calls take(packet) for `count` slots, `stride` apart, in their order.
  template <class Take>
  MESHLA_DEVICE void await_each(int slot, int stride, int count, Take take) const {
    constexpr int batch = 4;
    for (; count > 0; count -= batch, slot += batch * stride) {
      Packet packets[batch];
      await_batch(slot, stride, count, packets);
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (k < count) take(packets[k]);
      }
    }
  }

 private:
  /// To every `step`-th block from `first` on. Device memory serves them all at once.
  MESHLA_DEVICE void deliver(int first, int step, int slot, std::uint64_t bits) const {
    if (in_cluster_) {
      for (int block = first; block < block_count(); block += step) {
        store_packet(in_block(at(slot), block), {bits, 0, tag_});
      }
    } else if (first == 0) {
      store_packet(at(slot), {bits, 0, tag_});
    }
  }

  /// All loads are under way at once.
  template <int Size>
  MESHLA_DEVICE void await_batch(int slot, int stride, int count, Packet (&packets)[Size]) const {
    MESHLA_UNROLL
    for (Packet& packet : packets) packet = {0, 0, tag_};
    for (bool missing = true; missing;) {
      missing = false;
      MESHLA_UNROLL
      for (int k = 0; k < Size; ++k) {
        if (k < count) packets[k] = load_packet(at(slot) + k * stride);
      }
      MESHLA_UNROLL
      for (const Packet& packet : packets) missing |= packet.tag != tag_;
      if (missing) keep_waiting();
    }
  }

  MESHLA_DEVICE Packet* at(int slot) const {
    return packets_ + (tag_ % 2 == 0 ? 0 : Board::size(block_count()) / 2) + slot;
  }

  bool in_cluster_;
  Packet* packets_;
  std::uint32_t tag_;
};

}  // namespace meshla::cuda

#pragma once

#include "node_kernels/common/transposition.hpp"
#include "node_kernels/cuda/device/entrywise.hpp"

// The steps of an in-place transposition.
namespace meshla::cuda {

/// The shared memory of a block, of which a multiprocessor then holds four or five.
inline constexpr Index transposition_tile_bytes = 40 << 10;
inline constexpr Index restride_block_bytes = 32 << 10;

/// Calls store(k, load(k)) for each k below `count`, with many loads of each thread in flight.
template <class V, int Threads, class Load, class Store>
MESHLA_DEVICE void copy_in_block(unsigned count, Load load, Store store) {
  constexpr unsigned batch = 64 / sizeof(V);
  for (unsigned first = thread_index(); first < count; first += batch * Threads) {
    V values[batch]{};
    MESHLA_UNROLL
    for (unsigned u = 0; u < batch; ++u) {
      if (first + u * Threads < count) values[u] = load(first + u * Threads);
    }
    MESHLA_UNROLL
    for (unsigned u = 0; u < batch; ++u) {
      if (first + u * Threads < count) store(first + u * Threads, values[u]);
    }
  }
}

/// A thread takes one word of the runs of one strand, in one array, and so waits for no other.
template <class Word>
struct FollowStrands {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 3;
  static constexpr unsigned batch = 8;
  using Shared = NothingShared;
  using Place = transposition::Place;

  transposition::RunArrays<Word> arrays;
  transposition::Multiplier source;
  const transposition::Strand* strands;
  Index count;
  Index pieces;
  /// Only saves what lies beyond each strand.
  bool saves;

  Index blocks() const { return ceil_div(count * arrays.count * arrays.run_length, threads); }

  MESHLA_DEVICE void operator()(Shared& /*shared*/) const {
    const Index self = Index{block_index()} * threads + thread_index();
    const Index word = self % arrays.run_length;
    const Index array = self / arrays.run_length % arrays.count;
    const Index index = self / arrays.run_length / arrays.count;
    if (index >= count) return;
    const transposition::Strand strand = strands[index];
    Word* const words = arrays.run(array, 0) + word;
    if (saves) {
      arrays.saved_run(array, index)[word] = at(words, strand.beyond);
      return;
    }
    Place start = strand.first;
    for (Place cycle = 0; cycle < strand.cycles; ++cycle) {
      if (cycle > 0) start = strand.next_cycle(start, source.modulus());
      const Word held = index < pieces ? arrays.saved_run(array, index)[word] : at(words, start);
      at(words, shift(words, start, strand.length - 1)) = held;
    }
  }

  MESHLA_DEVICE Word& at(Word* words, Place place) const {
    return words[std::uint64_t{place} * static_cast<std::uint32_t>(arrays.run_length)];
  }

  /// Fills `steps` places from `to` on, and returns the next.
  MESHLA_DEVICE Place shift(Word* words, Place to, Place steps) const {
    for (Place done = 0; done < steps; done += batch) {
      Word values[batch]{};
      Place places[batch]{};
      MESHLA_UNROLL
      for (unsigned u = 0; u < batch; ++u) {
        if (done + u >= steps) continue;
        places[u] = to;
        to = source(to);
        values[u] = at(words, to);
      }
      MESHLA_UNROLL
      for (unsigned u = 0; u < batch; ++u) {
        if (done + u < steps) at(words, places[u]) = values[u];
      }
    }
    return to;
  }
};

/// A block takes one tile. In shared memory its columns are an odd distance apart, which spreads a
/// row over the banks.
template <class V>
struct TransposeTiles {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  struct Shared {
    V tile[transposition_tile_bytes / sizeof(V)];
  };

  transposition::Tiles<V> tiles;

  Index blocks() const { return tiles.count; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const auto rows = static_cast<unsigned>(tiles.rows);
    const auto cols = static_cast<unsigned>(tiles.cols);
    const unsigned ld = rows | 1;
    V* const entries = tiles.before(block_index()).data();
    copy_in_block<V, threads>(
        rows * cols, [&](unsigned k) { return entries[k]; },
        [&](unsigned k, V x) { shared.tile[k + k / rows * (ld - rows)] = x; });
    sync_block();
    copy_in_block<V, threads>(
        rows * cols, [&](unsigned k) { return shared.tile[k / cols + k % cols * ld]; },
        [&](unsigned k, V x) { entries[k] = tiles.op == Op::adjoint ? conjugated(x) : x; });
  }
};

/// Blocks draw their turns as they start, so any that one waits for is already running.
template <class V>
struct RestrideInTurns {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  static constexpr Index entries = restride_block_bytes / sizeof(V);
  struct Shared {
    V held[entries];
    Index turn;
  };

  transposition::RestrideBlocks<V> parts;
  /// These start as zeros.
  Index* turns_drawn;
  Index* has_been_read;

  Index blocks() const { return parts.count(); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    if (thread_index() == 0) shared.turn = atomic_increment(turns_drawn);
    sync_block();
    const transposition::Restride<V> part = parts.block(shared.turn);
    const auto rows = static_cast<unsigned>(part.from.rows());
    const auto size = static_cast<unsigned>(part.from.size());
    copy_in_block<V, threads>(
        size, [&](unsigned k) { return part.from(k % rows, k / rows); },
        [&](unsigned k, V x) { shared.held[k] = x; });
    sync_block();
    if (thread_index() == 0) {
      store_release(has_been_read + shared.turn, 1);
      const Index one_end = parts.turn_at(part.to.data());
      const Index other_end = parts.turn_at(&part.to(rows - 1, part.to.cols() - 1));
      for (Index turn = std::min(one_end, other_end); turn <= std::max(one_end, other_end);
           ++turn) {
        while (load_acquire(has_been_read + turn) == 0) keep_waiting();
      }
    }
    sync_block();
    copy_in_block<V, threads>(
        size, [&](unsigned k) { return shared.held[k]; },
        [&](unsigned k, V x) { part.to(k % rows, k / rows) = x; });
  }
};

}  // namespace meshla::cuda

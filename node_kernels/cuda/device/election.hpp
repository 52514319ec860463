#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/device/mailbox.hpp"

namespace meshla::cuda {

/// A row's claim to be the pivot. The largest size wins, and of equals the first in place.
struct alignas(16) Bid {
  /// The bits of a size order as the size does, with NaN above all. They have the sign bit set,
  /// which leaves 0 for no claim.
  std::uint64_t size;
  /// Where the row would stand after the swaps so far.
  std::uint32_t place;

  static constexpr std::uint64_t of_zero = std::uint64_t{1} << 63;

  constexpr bool beats(Bid other) const {
    // As one comparison, so that it compiles to no branch.
    __extension__ using Key = unsigned __int128;
    return (Key{size} << 32 | ~place) > (Key{other.size} << 32 | ~other.place);
  }

  /// The lanes with the best bid of the warp: one, if any has a claim. Nearly always the upper half
  /// of the size decides.
  MESHLA_DEVICE std::uint32_t best_lanes() const {
    const auto high = static_cast<std::uint32_t>(size >> 32);
    const std::uint32_t highest = warp_max(high);
    bool leads = high == highest;
    const std::uint32_t leaders = ballot(leads);
    if ((leaders & (leaders - 1)) == 0 || highest == 0) return leaders;
    const auto low = static_cast<std::uint32_t>(size);
    leads &= low == warp_max(leads ? low : 0);
    leads &= ~place == warp_max(leads ? ~place : 0);
    return ballot(leads);
  }
};

/// The places from which one step of LU may take its pivot.
struct Ward {
  std::uint32_t first;
  std::uint32_t size;

  static constexpr Ward of(Pivoting pivoting, int step, Index rows) {
    return {static_cast<std::uint32_t>(step),
            pivoting == Pivoting::none ? 1 : static_cast<std::uint32_t>(rows - step)};
  }

  template <class V>
  MESHLA_DEVICE Bid bid(V entry, std::uint32_t place) const {
    const double signed_size = is_pair<V> ? size_of(entry) : real_part(entry);
    return {place - first < size ? bits_of(signed_size) | Bid::of_zero : 0, place};
  }
};

/// Finds the pivot among the rows of all threads, and tells each thread up to `Length` entries of
/// its row. Warps choose first, then blocks; with several blocks, each then hears all the others'
/// choices and chooses among those in the same way.
template <class V, int Length>
class Election {
  using R = Part<V>;
  static constexpr int warps = panel_threads / warp_size;
  static constexpr int words_per_entry = is_pair<V> ? 2 : 1;
  static_assert(Length * words_per_entry <= Mailbox::short_message);

 public:
  struct alignas(16) Offer {
    V entries[Length];
    Divisor<V> divisor;
  };
  /// One for each warp.
  struct Offers {
    Bid bids[warps];
    Offer offers[warps];
  };
  struct Shared {
    Offers of_rows[2];
    Offers of_blocks;
  };
  struct Winner {
    Bid bid;
    const Offer& row;
  };

  /// All threads call it for each step, with the rows from the pivot's column on, of which `live`
  /// entries count.
  template <int Rows, int Width>
  static MESHLA_DEVICE Winner hold(Shared& shared, Mailbox& mailbox, Ward ward, int live,
                                   const V (&rows)[Rows][Width],
                                   const std::uint32_t (&places)[Rows]) {
    Offers& own = shared.of_rows[ward.first % 2];
    offer_best(own, ward, live, rows, places);
    sync_block();
    const int warp = best_of(own, warp_count());
    const Offers* final = &own;
    int chosen = warp;
    if (block_count() > 1) {
      exchange(shared.of_blocks, mailbox, ward, live, own.offers[warp], own.bids[warp].place);
      sync_block();
      final = &shared.of_blocks;
      chosen = block_count() <= warp_size
                   ? 0
                   : best_of(shared.of_blocks, (block_count() + warp_size - 1) / warp_size);
    }
    return {final->bids[chosen], final->offers[chosen]};
  }

 private:
  template <int Rows, int Width>
  static MESHLA_DEVICE void offer_best(Offers& to, Ward ward, int live,
                                       const V (&rows)[Rows][Width],
                                       const std::uint32_t (&places)[Rows]) {
    Bid own = ward.bid(rows[0][0], places[0]);
    V pivot = rows[0][0];
    MESHLA_UNROLL
    for (int r = 1; r < Rows; ++r) {
      const Bid bid = ward.bid(rows[r][0], places[r]);
      const bool better = bid.beats(own);
      pivot = better ? rows[r][0] : pivot;
      own = {better ? bid.size : own.size, better ? bid.place : own.place};
    }
    // Each thread inverts its own pivot meanwhile, which takes that off the critical path. As in
    // LAPACK, the column of a zero pivot stays as it is.
    const auto divisor = Divisor<V>::of(own.size == Bid::of_zero ? from_parts<V>(1) : pivot);
    if (own.best_lanes() >> lane_index() != 1) return;
    Offer& offer = to.offers[warp_index()];
    to.bids[warp_index()] = own;
    offer.divisor = divisor;
    MESHLA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      MESHLA_UNROLL
      for (int c = 0; c < Length; ++c) {
        if (places[r] == own.place && c < live) offer.entries[c] = rows[r][c];
      }
    }
  }

  static MESHLA_DEVICE int best_of(const Offers& from, int count) {
    const int warp = warp_size - 1 - lane_index();
    Bid bid = from.bids[warp % warps];
    if (warp >= count) bid.size = 0;
    return leading_zeros(bid.best_lanes());
  }

  /// Thread b takes in the choice of block b. That costs one trip, since all its words come at
  /// once.
  static MESHLA_DEVICE void exchange(Offers& to, Mailbox& mailbox, Ward ward, int live,
                                     const Offer& own, std::uint32_t own_place) {
    mailbox.next_round();
    const int words = live * words_per_entry;
    if (const int word = thread_index() % Mailbox::short_message; word < words) {
      mailbox.post_short(bits_of(reinterpret_cast<const R*>(own.entries)[word]), own_place);
    }
    if (warp_index() * warp_size >= block_count()) return;
    const bool listens = thread_index() < block_count();
    Packet packets[Length * words_per_entry];
    mailbox.await_short(listens ? thread_index() : block_index(), words, packets);
    V row[1][Length];
    MESHLA_UNROLL
    for (int c = 0; c < Length; ++c) {
      row[0][c] = from_parts<V>(word_in<R>(packets[words_per_entry * c]),
                                word_in<R>(packets[words_per_entry * (c + 1) - 1]));
    }
    const std::uint32_t place[1] = {listens ? packets[0].extra : ~std::uint32_t{0}};
    offer_best(to, ward, live, row, place);
  }
};

}  // namespace meshla::cuda

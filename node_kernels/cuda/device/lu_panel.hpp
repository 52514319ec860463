#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/device/mailbox.hpp"

namespace meshla::cuda {

/// A row's claim to be the pivot. The largest size wins, and of equals the first in place.
struct alignas(16) Bid {
  /// 0 for no claim.
  std::uint64_t size;
  /// Where the row would stand after the swaps so far.
  std::uint32_t place;
  /// Who has the row: a warp or a block.
  std::uint32_t holder;

  constexpr bool beats(Bid other) const {
    return size > other.size || (size == other.size && place < other.place);
  }

  static MESHLA_DEVICE Bid best_of_warp(Bid own) {
    const auto own_high = static_cast<std::uint32_t>(own.size >> 32);
    const std::uint32_t high = warp_max(own_high);
    const std::uint32_t low = warp_max(own_high == high ? static_cast<std::uint32_t>(own.size) : 0);
    const std::uint64_t size = std::uint64_t{high} << 32 | low;
    const bool tied = own.size == size;
    const std::uint32_t place = ~warp_max(tied ? ~own.place : 0);
    return {size, place, warp_max(tied && own.place == place ? own.holder : 0)};
  }
};

/// LU of a narrow panel in one launch, with two whole rows in the registers of each thread. Rows
/// for which the device has no threads are updated in memory.
///
/// No row moves: each only keeps track of its place, and the caller swaps them all afterwards. With
/// each step the registers shift by one column, so that the loop over columns need not be unrolled.
template <class V>
struct LuPanel {
  static constexpr int threads = panel_threads;
  static constexpr int resident_blocks = 1;
  static constexpr int width = panel_width<V>;
  static constexpr int held = panel_rows_per_thread;
  static constexpr int warps = threads / warp_size;
  static constexpr int group = 8;

  /// A row from the current column on.
  struct alignas(16) Row {
    V entries[width];
    Divisor<V> divisor;
    std::uint32_t home;
  };
  struct Shared {
    Mailbox::Shared mail;
    Row offers[2][warps];
    Bid bids[2][warps];
    Row winner;
    std::uint32_t places[width];
  };

  Pivoting pivoting;
  View<V> a;
  Pivots pivots;
  Breakdown breakdown;
  Board board{};

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const auto cols = static_cast<int>(a.cols());
    const auto rows = static_cast<std::uint32_t>(a.rows());
    V entries[held][width];
    std::uint32_t home[held];
    std::uint32_t place[held];
    MESHLA_UNROLL
    for (int r = 0; r < held; ++r) {
      home[r] = place[r] = (block_index() * held + r) * thread_count() + thread_index();
      MESHLA_UNROLL
      for (int c = 0; c < width; ++c) {
        entries[r][c] = home[r] < rows && c < cols ? a(home[r], c) : V{};
      }
    }
    Mailbox mailbox(board, shared.mail);

    for (int j = 0; j < cols; ++j) {
      const auto step = static_cast<std::uint32_t>(j);
      const auto warp = static_cast<std::uint32_t>(warp_index());
      Bid own{0, 0, warp};
      std::uint32_t own_home = 0;
      V own_pivot{};
      const auto consider = [&](V entry, std::uint32_t row, std::uint32_t row_place) {
        const Bid bid{row < rows ? claim(entry, row_place, step) : 0, row_place, warp};
        if (!bid.beats(own)) return;
        own = bid;
        own_home = row;
        own_pivot = entry;
      };
      MESHLA_UNROLL
      for (int r = 0; r < held; ++r) consider(entries[r][0], home[r], place[r]);
      for_each_in_memory(shared, j, [&](std::uint32_t row) { consider(a(row, j), row, row); });

      // Each thread inverts its own pivot meanwhile, which takes that off the critical path.
      const Bid best = Bid::best_of_warp(own);
      const auto divisor = divisor_of(own_pivot);
      if (lane_index() == 0) shared.bids[j % 2][warp] = {best.size, best.place, warp};
      if (own.size != 0 && own.place == best.place) {
        Row& offer = shared.offers[j % 2][warp];
        offer.divisor = divisor;
        offer.home = own_home;
        MESHLA_UNROLL
        for (int r = 0; r < held; ++r) {
          if (own_home != home[r]) continue;
          for_each_live(cols - j, [&](int c) { offer.entries[c] = entries[r][c]; });
        }
        if (own_home >= rows_in_registers()) {
          for (int c = 0; c < cols - j; ++c) offer.entries[c] = a(own_home, j + c);
        }
      }
      sync_block();

      std::uint32_t pivot_place = 0;
      const Row& pivot = elect(shared, mailbox, j, pivot_place);
      const auto pivot_divisor = pivot.divisor;
      V minus_l[held];
      MESHLA_UNROLL
      for (int r = 0; r < held; ++r) {
        place[r] = after_swap(place[r], step, pivot_place);
        minus_l[r] = -pivot_divisor.divide(entries[r][0]);
      }
      for_each_live(cols - j, [&](int c) {
        MESHLA_UNROLL
        for (int r = 0; r < held; ++r) {
          if (c > 0) entries[r][c - 1] = multiply_add(minus_l[r], pivot.entries[c], entries[r][c]);
        }
      });
      MESHLA_UNROLL
      for (int r = 0; r < held; ++r) {
        if (home[r] < rows && place[r] > step) a(home[r], j) = -minus_l[r];
      }
      for_each_in_memory(shared, j, [&](std::uint32_t row) {
        if (row != pivot_place) eliminate_in_memory(pivot, row, j);
      });
      if (warp_index() == warp_count() - 1 && holds(pivot.home)) {
        record(pivot, pivot_place, j);
      }
    }
    mailbox.close();
  }

  /// The bits of a size order as the size does, with NaN above all.
  MESHLA_DEVICE std::uint64_t claim(V entry, std::uint32_t place, std::uint32_t step) const {
    if (pivoting == Pivoting::none) return place == step ? 1 : 0;
    return place >= step ? (bits_of(size_of(entry)) & ~(std::uint64_t{1} << 63)) + 1 : 0;
  }

  /// As in LAPACK, the column of a zero pivot stays as it is.
  static MESHLA_DEVICE Divisor<V> divisor_of(V pivot) {
    return Divisor<V>::of(pivot == V{} ? from_parts<V>(1) : pivot);
  }

  static constexpr std::uint32_t after_swap(std::uint32_t place, std::uint32_t step,
                                            std::uint32_t partner) {
    return place == partner ? step : place == step ? partner : place;
  }

  /// Visits at least the first `count` registers of a row.
  template <class Visit>
  static MESHLA_DEVICE void for_each_live(int count, Visit visit) {
    MESHLA_UNROLL
    for (int first = 0; first < width; first += group) {
      if (first >= count) break;
      MESHLA_UNROLL
      for (int c = first; c < first + group; ++c) visit(c);
    }
  }

  static MESHLA_DEVICE std::uint32_t rows_in_registers() {
    return block_count() * thread_count() * held;
  }

  /// Whether a row is this block's, which alone may write it.
  static MESHLA_DEVICE bool holds(std::uint32_t row) {
    const std::uint32_t per_block = thread_count() * held;
    if (row < rows_in_registers()) return row - block_index() * per_block < per_block;
    return static_cast<int>(row / thread_count() % block_count()) == block_index();
  }

  /// Visits this thread's rows in memory that were no pivot before step j.
  template <class Visit>
  MESHLA_DEVICE void for_each_in_memory(const Shared& shared, int j, Visit visit) const {
    const std::uint32_t all_threads = block_count() * thread_count();
    for (std::uint32_t row = rows_in_registers() + block_index() * thread_count() + thread_index();
         row < a.rows(); row += all_threads) {
      // Such a row is below the top square, so it keeps its place until it is a pivot.
      bool waits = true;
      for (int step = 0; step < j; ++step) waits &= shared.places[step] != row;
      if (waits) visit(row);
    }
  }

  MESHLA_DEVICE void eliminate_in_memory(const Row& pivot, std::uint32_t row, int j) const {
    const V l = pivot.divisor.divide(a(row, j));
    for (int first = 0; j + first < a.cols(); first += group) {
      V part[group];
      MESHLA_UNROLL
      for (int c = 0; c < group; ++c) {
        part[c] = j + first + c < a.cols() ? a(row, j + first + c) : V{};
      }
      MESHLA_UNROLL
      for (int c = 0; c < group; ++c) {
        const V updated = first + c == 0 ? l : multiply_add(-l, pivot.entries[first + c], part[c]);
        if (j + first + c < a.cols()) a(row, j + first + c) = updated;
      }
    }
  }

  /// The best of the warps' offers, and then of the blocks'.
  MESHLA_DEVICE const Row& elect(Shared& shared, Mailbox& mailbox, int j,
                                 std::uint32_t& place) const {
    const int lane = lane_index();
    const Bid best = Bid::best_of_warp(lane < warp_count() ? shared.bids[j % 2][lane] : Bid{});
    const Row& offer = shared.offers[j % 2][best.holder];
    if (block_count() == 1) {
      place = best.place;
      return offer;
    }

    mailbox.next_round();
    if (lane == 0) mailbox.post(Mailbox::spare_slot(block_index()), best.size, best.place);
    mailbox.post(Mailbox::row_slot(block_index()), bits_of(to_word(offer.entries[lane % width])),
                 offer.home);
    if (warp_index() == 0) {
      Bid seen{};
      auto block = static_cast<std::uint32_t>(lane);
      mailbox.await_each(Mailbox::spare_slot(lane), warp_size,
                         (block_count() - lane + warp_size - 1) / warp_size, [&](Packet packet) {
                           const Bid bid{packet.bits, packet.extra, block};
                           if (bid.beats(seen)) seen = bid;
                           block += warp_size;
                         });
      const Bid winner = Bid::best_of_warp(seen);
      const int slot = Mailbox::row_slot(static_cast<int>(winner.holder));
      const Packet packet = mailbox.await(slot, mailbox.peek(slot));
      const V entry = from_words<V>(word_in<Part<V>>(packet));
      if (lane < width) shared.winner.entries[lane] = entry;
      if (lane == 0) {
        shared.winner.divisor = divisor_of(entry);
        shared.winner.home = packet.extra;
        shared.places[j] = winner.place;
      }
    }
    sync_block();
    place = shared.places[j];
    return shared.winner;
  }

  /// One warp stores the row of U, the pivot and any breakdown.
  MESHLA_DEVICE void record(const Row& pivot, std::uint32_t place, int j) const {
    const int lane = lane_index();
    if (j + lane < a.cols()) a(pivot.home, j + lane) = pivot.entries[lane];
    if (lane != 0) return;
    pivots.rows[j] = pivots.origin + place;
    if (pivot.entries[0] == V{}) atomic_min(breakdown.column, breakdown.origin + j);
  }
};

}  // namespace meshla::cuda

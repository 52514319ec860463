#pragma once

#include "node_kernels/cuda/device/mailbox.hpp"
#include "node_kernels/cuda/device/qr_slab.hpp"

namespace meshla::cuda {

/// Kernels::qr of a narrow panel in one launch, with the panel in registers. Below the full
/// width, rows for which the device has no threads are updated in memory. A block has at least 128
/// threads.
///
/// One sum over all blocks, of the products of column j with every column, yields its norm, the
/// weights of its reflector on the later columns, and its column of t.
template <class V, int Width>
struct QrPanel {
  using R = Part<V>;
  static constexpr int threads = panel_threads;
  static constexpr int resident_blocks = 1;
  static constexpr int width = Width;
  static constexpr int slots = width / 4;
  static constexpr int rows_per_thread = Width == panel_width<V> ? 2 : is_pair<V> ? 3 : 6;
  static constexpr int held = 4 * rows_per_thread;
  static constexpr int warps = threads / warp_size;
  static constexpr int streamed = 4;
  using Own = Slab<V, held, width>;

  struct Shared {
    Mailbox::Shared mail;
    /// The last row of each set is row j of the panel.
    R of_warps[2][warps + 1][warp_size];
    R of_blocks[warps + 1][warp_size];
    /// [j][c] is v_j^H v_c for c < j, and tau for c = j.
    V overlaps[width][width];
    R diagonal[width];
  };
  /// For the column in slot lane / 4 of lane % 4: the sum, and the entry in row j.
  struct Totals {
    V sum;
    V top;
  };

  View<V> v;
  View<V> r;
  View<V> t;
  Board board{};

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const int lane = lane_index();
    const auto cols = static_cast<int>(v.cols());
    const int quads = thread_count() / 4;
    Own own;
    own.first = block_index() * quads * held + thread_index() / 4;
    own.stride = quads;
    own.load(v, 0);
    Exchange exchange{shared, {board, shared.mail}};

    for (int j = 0; j < cols; ++j) {
      if (j > 0 && j % 4 == 0) own.rotate();
      const int column = Own::column(lane % width / 4, j);
      V x[held];
      Totals totals;
      V alpha;
      R below;
      R square;
      int exponent = 0;
      for (bool normalized = false;; normalized = true) {
        V products[slots] = {};
        own.fetch_column(j, x);
        own.add_products(x, products);
        for_each_in_memory(j, false, [&](auto& slab, auto& y) { slab.add_products(y, products); });
        totals = exchange.sum(products, own, j);
        alpha = shuffle(totals.top, j % 4);
        below = shuffle(real_part(totals.sum), j % 4);
        square = below + real_part(alpha * conjugated(alpha));
        const bool doubtful = column < cols && !in_safe_range(square, totals.sum);
        if (warp_max(doubtful ? 1 : 0) == 0 || normalized) break;
        exponent = normalize(exchange, own, x, alpha, j);
      }

      // As in LAPACK, a column that is already real and zero below the diagonal is not reflected.
      const bool reflects = below != 0 || imag_part(alpha) != 0;
      const R inverse_beta = -std::copysign(reciprocal_root(square), real_part(alpha));
      const R beta = reflects ? square * inverse_beta : real_part(alpha);
      const V gap = alpha - from_parts<V>(beta);
      const V tau = reflects ? -gap * inverse_beta : V{};
      const V scale = reflects ? reciprocal(gap) : V{};
      const V overlap = multiply_add(conjugated(scale), totals.sum, totals.top);
      const V weight = column > j ? overlap * conjugated(tau) : V{};
      V weights[slots];
      MESHLA_UNROLL
      for (int slot = 0; slot < slots; ++slot) weights[slot] = shuffle(weight, 4 * slot + lane % 4);
      own.reflect(j, x, scale, weights);
      for_each_in_memory(j, true, [&](auto& slab, auto& y) { slab.reflect(j, y, scale, weights); });
      if (thread_index() < width) shared.overlaps[j][column] = column == j ? tau : overlap;
      if (thread_index() == 0)
        shared.diagonal[j] = exponent == 0 ? beta : std::ldexp(beta, exponent);
    }

    sync_block();
    store(shared, own);
    if (block_index() == 0 && thread_index() < cols) store_row_of_t(shared, thread_index());
    exchange.mailbox.close();
  }

  /// Sums in a fixed order, so that all threads get the same bits and take the same branches.
  struct Exchange {
    Shared& shared;
    Mailbox mailbox;
    int round = 0;

    MESHLA_DEVICE Totals sum(const V (&terms)[slots], const Own& own, int j) {
      const int lane = lane_index();
      auto& of_warps = shared.of_warps[round++ % 2];
      R words[8];
      MESHLA_UNROLL
      for (int k = 0; k < 8; ++k) words[k] = word_of(terms, k);
      // Each halving leaves a lane with half of the words, summed over twice as many lanes.
      MESHLA_UNROLL
      for (int level = 0; level < 3; ++level) {
        const int half = 4 >> level;
        const bool upper = (lane & 4 * half) != 0;
        MESHLA_UNROLL
        for (int k = 0; k < half; ++k) {
          const R given = upper ? words[k] : words[k + half];
          words[k] = (upper ? words[k + half] : words[k]) + shuffle(given, lane ^ 4 * half);
        }
      }
      of_warps[warp_index()][lane] = words[0];
      if (own.first == j) {
        MESHLA_UNROLL
        for (int k = 0; k < 8; ++k) of_warps[warps][4 * k + lane % 4] = word_of(own.entries[0], k);
      }
      sync_block();
      if (block_count() == 1) return totals_of(of_warps);

      mailbox.next_round();
      mailbox.post(Mailbox::row_slot(block_index()), bits_of(sum_of_rows(of_warps)));
      const int top_slot = Mailbox::spare_slot(lane);
      if (block_index() == 0) mailbox.post(top_slot, bits_of(of_warps[warps][lane]));
      R part = 0;
      mailbox.await_each(Mailbox::row_slot(warp_index()), thread_count(),
                         (block_count() - warp_index() + warp_count() - 1) / warp_count(),
                         [&](Packet packet) { part += word_in<R>(packet); });
      shared.of_blocks[warp_index()][lane] = part;
      if (warp_index() == warp_count() - 1) {
        shared.of_blocks[warps][lane] = word_in<R>(mailbox.await(top_slot));
      }
      sync_block();
      return totals_of(shared.of_blocks);
    }

    /// A narrow row is repeated, so that all lanes have a column.
    static MESHLA_DEVICE R word_of(const V (&row)[slots], int k) {
      return is_pair<V> && k >= 4 ? imag_part(row[k % slots]) : real_part(row[k % slots]);
    }

    static MESHLA_DEVICE R sum_of_rows(const R (&rows)[warps + 1][warp_size]) {
      const auto pair = [&](int k) { return rows[k][lane_index()] + rows[k + 1][lane_index()]; };
      static_assert(warps == 8);
      return warp_count() == 4 ? pair(0) + pair(2) : (pair(0) + pair(2)) + (pair(4) + pair(6));
    }

    static MESHLA_DEVICE Totals totals_of(const R (&rows)[warps + 1][warp_size]) {
      return {from_words<V>(sum_of_rows(rows)), from_words<V>(rows[warps][lane_index()])};
    }
  };

  /// Calls visit(slab, its part of column j) for the rows that are not in registers.
  template <class Visit>
  MESHLA_DEVICE void for_each_in_memory(int j, bool changes, Visit visit) const {
    if (width == panel_width<V>) return;
    const int quads = thread_count() / 4;
    const Index all_quads = Index{block_count()} * quads;
    for (Index top = all_quads * held + block_index() * quads * streamed; top < v.rows();
         top += all_quads * streamed) {
      Slab<V, streamed, width> slab;
      slab.first = top + thread_index() / 4;
      slab.stride = quads;
      slab.load(v, j);
      V x[streamed];
      slab.fetch_column(j, x);
      visit(slab, x);
      if (changes) slab.store(v, j);
    }
  }

  /// Whether a product with column j lost nothing to overflow or underflow. With a column of size 1
  /// or so, a tiny product is no more wrong than the other column is tiny.
  static MESHLA_DEVICE bool in_safe_range(R square, V product) {
    constexpr R tiny = std::numeric_limits<R>::min() / (epsilon<R> * epsilon<R>);
    const R size = size_of(product);
    return square < 1 / tiny && size < 1 / tiny && (size >= tiny || square >= R(0x1p-8));
  }

  /// Brings the sum of sizes in column j near 1, exactly, and returns the exponent that undoes it.
  MESHLA_DEVICE int normalize(Exchange& exchange, Own& own, const V (&x)[held], V alpha,
                              int j) const {
    // The second sum is in a unit so large that it cannot overflow.
    V sums[slots] = {};
    const auto add = [&](V entry) {
      sums[0] = sums[0] + from_parts<V>(size_of(entry));
      sums[1] = sums[1] + from_parts<V>(size_of(entry * R(0x1p-40)));
    };
    if (own.first == j) add(alpha);
    MESHLA_UNROLL
    for (const V entry : x) add(entry);
    for_each_in_memory(j, false, [&](auto& /*slab*/, auto& y) {
      for (const V entry : y) add(entry);
    });
    const R total = real_part(exchange.sum(sums, own, j).sum);
    const R plain = shuffle(total, 0);
    const R reduced = shuffle(total, 4);
    if (plain == 0 || !std::isfinite(reduced)) return 0;
    const int exponent = std::isfinite(plain) ? std::ilogb(plain) + 1 : std::ilogb(reduced) + 41;

    // In two steps, since the whole factor may be past the range of numbers.
    const R factors[] = {std::ldexp(R(1), -exponent / 2),
                         std::ldexp(R(1), exponent / 2 - exponent)};
    const auto rescale = [&](auto& slab, auto& y) {
      MESHLA_UNROLL
      for (int k = 0; k < static_cast<int>(sizeof y / sizeof(V)); ++k) {
        V& entry = slab.entries[k][0];
        const bool is_due = lane_index() % 4 == j % 4 && (k > 0 || slab.first >= j);
        if (is_due) entry = entry * factors[0] * factors[1];
      }
    };
    rescale(own, x);
    for_each_in_memory(j, true, rescale);
    return exponent;
  }

  /// What is above the diagonal goes to r, and leaves zeros.
  MESHLA_DEVICE void store(const Shared& shared, Own& own) const {
    const int last = static_cast<int>(v.cols()) - 1;
    const Index i = own.first;
    MESHLA_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      const int c = own.column(slot, last);
      if (i > last || c > last) continue;
      V& entry = own.entries[0][slot];
      r(i, c) = i < c ? entry : from_parts<V>(i == c ? shared.diagonal[c] : 0);
      if (i < c) entry = V{};
    }
    own.store(v, last);
  }

  /// t(i, j) = -tau_j sum over c < j of t(i, c) v_c^H v_j, so each row is on its own.
  MESHLA_DEVICE void store_row_of_t(const Shared& shared, int i) const {
    V sums[width] = {};
    for (int j = 0; j < v.cols(); ++j) {
      const V tau = shared.overlaps[j][j];
      const V entry = j < i ? V{} : j == i ? tau : -tau * sums[0];
      t(i, j) = entry;
      // The sums shift, as the columns of an LU panel do.
      MESHLA_UNROLL
      for (int k = 1; k < width; ++k) {
        const V overlap = conjugated(shared.overlaps[(j + k) % width][j]);
        sums[k - 1] = multiply_add(entry, overlap, sums[k]);
      }
    }
  }
};

}  // namespace meshla::cuda

#pragma once

#include "node_kernels/cuda/device/election.hpp"
#include "node_kernels/cuda/device/entrywise.hpp"

namespace meshla::cuda {

/// What the swaps of a leaf do to one of its top rows. Only rows from the top go further down.
struct TopRow {
  /// The row that ends here.
  std::uint32_t source;
  /// Where the row that was here ends.
  std::uint32_t target;
};

/// The arguments of the kernels that factor a leaf. They leave its rows swapped.
template <class V>
struct LuLeaf {
  static constexpr int threads = panel_threads;
  static constexpr int resident_blocks = 1;

  Pivoting pivoting;
  View<V> a;
  Pivots pivots;
  Breakdown breakdown;
  TopRow* top_rows;
  Board board{};

  MESHLA_DEVICE void record(int step, Bid pivot) const {
    pivots.rows[step] = pivots.origin + pivot.place;
    if (pivot.size == Bid::of_zero) atomic_min(breakdown.column, breakdown.origin + step);
  }
};

/// LU of up to `Width` columns in one launch, with whole rows in the registers of each thread.
///
/// No row moves before the end: each only keeps track of its place. A step eliminates within a
/// group of columns, so its message is short, and the later columns take a whole group at once. The
/// registers rotate, so that the current column is always the first.
template <class V, int Width>
struct LuPanel : LuLeaf<V> {
  using LuLeaf<V>::a;
  static constexpr int width = Width;
  static constexpr int group = narrow_panel_width<V>;
  static constexpr int rows_per_thread = 2 * panel_width<V> / Width;
  using Choice = Election<V, group>;

  struct Shared {
    Mailbox::Shared mail;
    typename Choice::Shared election;
    /// The pivot rows of a group, and the step at which this block last had each.
    alignas(16) V pivot_rows[group][width];
    int had[group];
  };

  struct Rows {
    V entries[rows_per_thread][width];
    std::uint32_t places[rows_per_thread];

    static MESHLA_DEVICE std::uint32_t home(int r) {
      return (block_index() * rows_per_thread + r) * thread_count() + thread_index();
    }

    /// Moves the first `By` of the first `Count` columns to the end of those.
    template <int By, int Count>
    MESHLA_DEVICE void rotate() {
      MESHLA_UNROLL
      for (auto& row : entries) {
        V old[Count];
        MESHLA_UNROLL
        for (int c = 0; c < Count; ++c) old[c] = row[c];
        MESHLA_UNROLL
        for (int c = 0; c < Count; ++c) row[c] = old[(c + By) % Count];
      }
    }
  };

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const auto cols = static_cast<int>(a.cols());
    Rows own;
    MESHLA_UNROLL
    for (int r = 0; r < rows_per_thread; ++r) {
      own.places[r] = Rows::home(r);
      MESHLA_UNROLL
      for (int c = 0; c < width; ++c) {
        own.entries[r][c] = own.places[r] < a.rows() && c < cols ? a(own.places[r], c) : V{};
      }
    }
    if (thread_index() < group) shared.had[thread_index()] = -1;
    Mailbox mailbox(this->board, shared.mail);

    Bid own_step{};
    int first = 0;
    for (; first < cols; first += group) {
      MESHLA_UNROLL
      for (int k = 0; k < group; ++k) {
        if (const int j = first + k; j < cols) {
          const auto pivot =
              Choice::hold(shared.election, mailbox, Ward::of(this->pivoting, j, a.rows()),
                           group - k, own.entries, own.places);
          eliminate(own, pivot, j, group - k);
          if (thread_index() == j) own_step = pivot.bid;
        }
        own.template rotate<1, group>();
      }
      if constexpr (width > group) {
        if (first + group < cols) {
          share_pivot_rows(shared, mailbox, own, first);
          update_later_columns(shared, own, first, cols - first);
        }
        own.template rotate<group, width>();
      }
    }
    if (block_index() == 0 && thread_index() < cols) this->record(thread_index(), own_step);
    store(own, first);
    mailbox.close();
  }

  static MESHLA_DEVICE void eliminate(Rows& own, const typename Choice::Winner& pivot,
                                      std::uint32_t step, int live) {
    const typename Choice::Offer u = pivot.row;
    MESHLA_UNROLL
    for (int r = 0; r < rows_per_thread; ++r) {
      std::uint32_t& place = own.places[r];
      place = place == pivot.bid.place ? step : place == step ? pivot.bid.place : place;
      V(&row)[width] = own.entries[r];
      const V l = place > step ? u.divisor.divide(row[0]) : V{};
      if (place > step) row[0] = l;
      MESHLA_UNROLL
      for (int c = 1; c < group; ++c) {
        if (c < live) row[c] = multiply_add(-l, u.entries[c], row[c]);
      }
    }
  }

  static MESHLA_DEVICE void share_pivot_rows(Shared& shared, Mailbox& mailbox, const Rows& own,
                                             int first) {
    MESHLA_UNROLL
    for (int r = 0; r < rows_per_thread; ++r) {
      const std::uint32_t k = own.places[r] - first;
      if (k >= group) continue;
      shared.had[k] = first;
      MESHLA_UNROLL
      for (int c = 0; c < width; ++c) shared.pivot_rows[k][c] = own.entries[r][c];
    }
    sync_block();
    if (block_count() == 1) return;

    // Not every block is heard from here, so this is part of the round before.
    const int lane = lane_index();
    for (int k = warp_index(); k < group; k += warp_count()) {
      if (shared.had[k] != first) continue;
      mailbox.post_alone(Mailbox::spare_slot(k * warp_size + lane),
                         bits_of(to_word(shared.pivot_rows[k][lane % width])));
    }
    for (int k = warp_index(); k < group; k += warp_count()) {
      if (shared.had[k] == first) continue;
      const V entry =
          from_words<V>(word_in<Part<V>>(mailbox.await(Mailbox::spare_slot(k * warp_size + lane))));
      if (lane < width) shared.pivot_rows[k][lane] = entry;
    }
    sync_block();
  }

  /// One warp turns the pivot rows into rows of U. Their owners get the same bits by the same sums.
  static MESHLA_DEVICE void update_later_columns(Shared& shared, Rows& own, std::uint32_t first,
                                                 int live) {
    auto& u = shared.pivot_rows;
    if (const int c = thread_index(); c >= group && c < width) {
      V column[group];
      MESHLA_UNROLL
      for (int k = 0; k < group; ++k) {
        column[k] = u[k][c];
        MESHLA_UNROLL
        for (int i = 0; i < k; ++i) column[k] = multiply_add(-u[k][i], column[i], column[k]);
      }
      MESHLA_UNROLL
      for (int k = 1; k < group; ++k) u[k][c] = column[k];
    }
    sync_block();
    MESHLA_UNROLL
    for (int start = group; start < width; start += group) {
      if (start >= live) break;
      MESHLA_UNROLL
      for (int k = 0; k < group; ++k) {
        MESHLA_UNROLL
        for (int r = 0; r < rows_per_thread; ++r) {
          V(&row)[width] = own.entries[r];
          const V l = own.places[r] > first + k ? row[k] : V{};
          MESHLA_UNROLL
          for (int c = start; c < start + group; ++c) row[c] = multiply_add(-l, u[k][c], row[c]);
        }
      }
    }
  }

  /// Every block has been heard from, so none has rows left to load.
  MESHLA_DEVICE void store(const Rows& own, int rotated) const {
    const auto cols = static_cast<std::uint32_t>(a.cols());
    MESHLA_UNROLL
    for (int r = 0; r < rows_per_thread; ++r) {
      const std::uint32_t place = own.places[r];
      if (place >= a.rows()) continue;
      if (place < cols) this->top_rows[place].source = Rows::home(r);
      if (Rows::home(r) < cols) this->top_rows[Rows::home(r)].target = place;
      MESHLA_UNROLL
      for (int c = 0; c < width; ++c) {
        const std::uint32_t j = static_cast<std::uint32_t>(c + rotated) % width;
        if (j < cols) a(place, j) = own.entries[r][c];
      }
    }
  }
};

/// LU of one column that is too tall for the registers.
template <class V>
struct LuColumn : LuLeaf<V> {
  using LuLeaf<V>::a;
  static constexpr int width = 1;
  static constexpr int rows_per_thread = 1;
  struct Shared {
    Mailbox::Shared mail;
    typename Election<V, 1>::Shared election;
  };

  /// Calls visit(row, entry) for this thread's rows, with several loads under way.
  template <class Visit>
  MESHLA_DEVICE void for_each_row(Visit visit) const {
    constexpr int batch = 8;
    const Index stride = Index{block_count()} * thread_count();
    for (Index first = block_index() * thread_count() + thread_index(); first < a.rows();
         first += batch * stride) {
      V entries[batch];
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k) {
        entries[k] = first + k * stride < a.rows() ? a(first + k * stride, 0) : V{};
      }
      MESHLA_UNROLL
      for (int k = 0; k < batch; ++k) {
        const Index row = first + k * stride;
        if (row < a.rows()) visit(static_cast<std::uint32_t>(row), entries[k]);
      }
    }
  }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Ward ward = Ward::of(this->pivoting, 0, a.rows());
    const bool has_top = block_index() == 0 && thread_index() == 0;
    const V top = has_top ? a(0, 0) : V{};
    V best[1][1] = {};
    std::uint32_t place[1] = {~std::uint32_t{0}};
    for_each_row([&](std::uint32_t row, V entry) {
      if (!ward.bid(entry, row).beats(ward.bid(best[0][0], place[0]))) return;
      best[0][0] = entry;
      place[0] = row;
    });
    Mailbox mailbox(this->board, shared.mail);
    const auto pivot = Election<V, 1>::hold(shared.election, mailbox, ward, 1, best, place);
    for_each_row([&](std::uint32_t row, V entry) {
      if (row != pivot.bid.place) a(row, 0) = pivot.row.divisor.divide(entry);
    });
    if (has_top) {
      a(pivot.bid.place, 0) = pivot.row.divisor.divide(top);
      a(0, 0) = pivot.row.entries[0];
      *this->top_rows = {pivot.bid.place, pivot.bid.place};
      this->record(0, pivot.bid);
    }
    mailbox.close();
  }
};

/// Takes the swaps of a leaf to all other columns of `a`, whose top rows are the leaf's, and turns
/// the top of the columns `solved` into rows of U. A warp takes a column, and a lane a row.
template <class V>
struct SwapAndSolve {
  static constexpr int threads = 128;
  static constexpr int resident_blocks = 4;
  static constexpr int warps = threads / warp_size;
  using Shared = NothingShared;

  const TopRow* top_rows;
  View<V> a;
  Range leaf;
  Range solved;

  Index blocks() const { return ceil_div(a.cols() - leaf.size(), warps); }

  MESHLA_DEVICE void operator()(Shared& /*shared*/) const {
    const int i = lane_index();
    const auto size = static_cast<int>(leaf.size());
    Index j = Index{block_index()} * warps + warp_index();
    if (j >= leaf.begin) j += size;
    const bool active = i < size && j < a.cols();
    const bool solves = solved.begin <= j && j < solved.end;
    const TopRow row = active ? top_rows[i] : TopRow{};
    V l[panel_width<V>];
    MESHLA_UNROLL
    for (int k = 0; k < panel_width<V>; ++k) {
      l[k] = solves && active && k < i ? a(i, leaf.begin + k) : V{};
    }
    const V leaving = active ? a(i, j) : V{};
    V entry = active ? a(row.source, j) : V{};
    sync_block();
    if (active && row.target >= leaf.size()) a(row.target, j) = leaving;
    if (solves) {
      MESHLA_UNROLL
      for (int k = 0; k + 1 < panel_width<V>; ++k) {
        const V above = shuffle(entry, k);
        if (k < i) entry = multiply_add(-l[k], above, entry);
      }
    }
    if (active) a(i, j) = entry;
  }
};

}  // namespace meshla::cuda

#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/device/tile.hpp"

namespace meshla::cuda {

/// Counters in device memory that only grow, so that no launch has to clear them.
struct Progress {
  Index* tickets;
  /// For each row of tiles, `base` plus the number of its tiles that are final.
  Index* rows;
  /// The tickets that earlier launches have drawn.
  Index base;
};

/// Solves x m^T = b in place, for a lower triangle m; or, where m is the conjugate of x itself,
/// finds the Cholesky factor. Either takes one launch.
///
/// A block keeps one tile of x in registers from its first update to its last. It takes in the
/// tiles to its left as they become final, and then solves or factors. Tiles are handed out column
/// by column as blocks start, so a block only waits for blocks that are already running, however
/// few of them the device has room for.
template <class V>
struct Wavefront {
  using Sums = Tile<V>;
  using Line = typename Sums::Line;
  static constexpr int threads = Sums::threads;
  static constexpr int resident_blocks = 2;
  static constexpr int side = Sums::side;
  static constexpr int strip = Sums::strip;
  struct Shared {
    typename Sums::Operands operands;
    Line strip[Sums::strip];
    Divisor<V> divisors[side];
    int news;
  };

  Strided<V> x;
  Strided<V> m;
  Diagonal diagonal;
  /// Its column is null in a solve.
  Breakdown breakdown;
  Progress progress{};
  bool factors = breakdown.column != nullptr;
  int tiles_down = static_cast<int>(ceil_div(x.rows, side));
  int tiles_across = static_cast<int>(ceil_div(x.cols, side));

  Index blocks() const {
    return factors ? Index{tiles_down} * (tiles_down + 1) / 2 : Index{tiles_down} * tiles_across;
  }
  /// With one column of tiles, none depends on another.
  constexpr bool draws_tickets() const { return tiles_across > 1; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    int row = block_index();
    int col = 0;
    if (draws_tickets()) {
      row = ask_one_thread(shared, [&] { return atomic_increment(progress.tickets); });
      while (row >= tiles_down) {
        ++col;
        row -= tiles_down - (factors ? col : 0);
      }
    }
    const Index top = Index{row} * side;
    const Index left = Index{col} * side;
    const bool on_diagonal = factors && row == col;
    const auto is_stored = [&](int i, int j) {
      return top + i < x.rows && left + j < x.cols && (!on_diagonal || i >= j);
    };

    Sums minus_x;
    minus_x.for_each([&](int i, int j, V& sum) {
      if (is_stored(i, j)) sum = -x.stored(top + i, left + j);
    });
    for (int done = 0; done < col;) {
      const int ready = std::min(col, await(shared, row, factors ? col : row, done + 1));
      minus_x.add_products(shared.operands, x, top, m, left,
                           {Index{done} * side, Index{ready} * side});
      done = ready;
    }
    if (factors && !on_diagonal) await(shared, col, col, col + 1);
    if (!on_diagonal) load_triangle(shared, left);

    Line* const triangle = shared.operands.lines;
    Line* const result = on_diagonal ? shared.operands.lines : shared.strip;
    for (int first = 0; first < side && left + first < x.cols; first += strip) {
      if (Sums::own_strip() * strip == first) {
        minus_x.for_each([&](int i, int j, V& sum) { shared.strip[j - first][i] = V{} - sum; });
      }
      sync_block();
      if (on_diagonal) {
        factor_strip(shared, first, left);
      } else if (thread_index() < side) {
        solve_strip(shared, first);
      }
      sync_block();
      if (Sums::own_strip() * strip > first) {
        minus_x.template add_products<strip>(result, triangle + (on_diagonal ? strip : first));
      }
      const auto share = Sums::Share::of(x);
      MESHLA_UNROLL
      for (int k = 0; k < strip; k += Sums::Share::step) {
        const int j = share.first + k;
        if (is_stored(share.row, first + j)) {
          x.stored(top + share.row, left + first + j) = result[j][share.row];
        }
      }
      sync_block();
    }
    if (thread_index() == 0 && draws_tickets()) {
      store_release(progress.rows + row, progress.base + col + 1);
    }
  }

  /// A counter, less the base, as one thread reads it for the whole block.
  template <class Read>
  MESHLA_DEVICE int ask_one_thread(Shared& shared, Read read) const {
    if (thread_index() == 0) shared.news = static_cast<int>(read() - progress.base);
    sync_block();
    const int news = shared.news;
    sync_block();
    return news;
  }

  /// Waits until two rows have `count` final tiles each, and returns how many they have.
  MESHLA_DEVICE int await(Shared& shared, int row, int other, int count) const {
    const auto await_row = [&](int which) {
      Index seen = 0;
      while ((seen = load_acquire(progress.rows + which)) < progress.base + count) keep_waiting();
      return seen;
    };
    return ask_one_thread(shared, [&] {
      const Index seen = await_row(other);
      return row == other ? seen : std::min(seen, await_row(row));
    });
  }

  /// The diagonal tile of m: what is below its diagonal, and the divisors that are on it.
  MESHLA_DEVICE void load_triangle(Shared& shared, Index left) const {
    const Index own = left + thread_index();
    const bool has_pivot = thread_index() < side && own < m.rows && diagonal == Diagonal::stored;
    const V pivot = has_pivot ? m.stored(own, own) : from_parts<V>(1);
    const auto share = Sums::Share::of(m);
    V values[side / Sums::Share::step];
    MESHLA_UNROLL
    for (int k = 0; k < side / Sums::Share::step; ++k) {
      const int j = share.first + k * Sums::Share::step;
      const bool stored = j < share.row && left + share.row < m.rows;
      values[k] = stored ? m.stored(left + share.row, left + j) : V{};
    }
    MESHLA_UNROLL
    for (int k = 0; k < side / Sums::Share::step; ++k) {
      shared.operands.lines[share.first + k * Sums::Share::step][share.row] = m.value(values[k]);
    }
    if (thread_index() < side) shared.divisors[thread_index()] = Divisor<V>::of(m.value(pivot));
  }

  /// Substitution, with one row in each thread.
  MESHLA_DEVICE void solve_strip(Shared& shared, int first) const {
    V row[strip];
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) row[j] = shared.strip[j][thread_index()];
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) {
      row[j] = shared.divisors[first + j].divide(row[j]);
      MESHLA_UNROLL
      for (int k = j + 1; k < strip; ++k) {
        row[k] = multiply_add(-row[j], shared.operands.lines[first + j][first + k], row[k]);
      }
    }
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) shared.strip[j][thread_index()] = row[j];
  }

  /// One row in each lane. Every warp has the strip's square on top of some of the other rows, so
  /// that it needs nothing but shuffles. The result and its conjugate go to the operands' lines.
  MESHLA_DEVICE void factor_strip(Shared& shared, int first, Index left) const {
    const int lane = lane_index();
    const int skipped = warp_index() * (warp_size - strip);
    if (skipped > 0 && first + strip + skipped >= side) return;
    const int i = first + lane + (lane < strip ? 0 : skipped);
    V row[strip];
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) row[j] = i < side ? shared.strip[j][i] : V{};

    Part<V> own_pivot = 1;
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) {
      const Part<V> pivot = shuffle(real_part(row[j]), j);
      const Part<V> scale = reciprocal_root(pivot);
      const V unscaled = row[j];
      if (lane == j) own_pivot = pivot;
      row[j] = unscaled * scale;
      // The shuffles do not wait for the root.
      MESHLA_UNROLL
      for (int k = j + 1; k < strip; ++k) {
        row[k] = multiply_add(-row[j], conjugated(shuffle(unscaled, k)) * scale, row[k]);
      }
    }
    if (i >= side || (lane < strip && skipped > 0)) return;
    MESHLA_UNROLL
    for (int j = 0; j < strip; ++j) {
      shared.operands.lines[j][i] = row[j];
      shared.operands.lines[strip + j][i] = conjugated(row[j]);
    }
    if (lane < strip) shared.operands.lines[lane][i] = from_parts<V>(std::sqrt(own_pivot));
    if (!(own_pivot > 0) && left + i < x.cols) {
      atomic_min(breakdown.column, breakdown.origin + left + i);
    }
  }
};

}  // namespace meshla::cuda

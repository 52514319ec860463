#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/device/number.hpp"

namespace meshla::cuda {

struct NothingShared {};

constexpr bool contains(const Mask& mask, Index i, Index j) {
  const Index offset = mask.rows.global(i) - mask.cols.global(j);
  return mask.lowest <= offset && offset <= mask.highest;
}

/// Calls `visit(i, j)` for each entry in the mask. A block takes a patch of the entries.
template <class Visit>
struct EachEntry {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  static constexpr int per_thread = 4;
  using Shared = NothingShared;

  Index rows;
  Index cols;
  Mask mask;
  Visit visit;
  int patch_rows = static_cast<int>(std::bit_ceil(std::min<std::size_t>(rows, threads)));
  int patch_cols = threads / patch_rows * per_thread;
  int patches_down = static_cast<int>(ceil_div(rows, patch_rows));

  Index blocks() const { return patches_down * ceil_div(cols, patch_cols); }

  MESHLA_DEVICE void operator()(Shared& /*shared*/) const {
    const Index i = Index{block_index() % patches_down} * patch_rows + thread_index() % patch_rows;
    const Index first = Index{block_index() / patches_down} * patch_cols;
    const Index end = i < rows ? std::min(cols, first + patch_cols) : 0;
    for (Index j = first + thread_index() / patch_rows; j < end; j += threads / patch_rows) {
      if (mask.covers_all() || contains(mask, i, j)) visit(i, j);
    }
  }
};

template <class V>
struct Fill {
  V value;
  View<V> a;

  MESHLA_DEVICE void operator()(Index i, Index j) const { a(i, j) = value; }
};

template <class V>
struct Copy {
  View<const V> from;
  View<V> to;

  MESHLA_DEVICE void operator()(Index i, Index j) const { to(i, j) = from(i, j); }
};

/// Runs laid end to end. In place of its length, each has where it starts in that line.
struct RunList {
  const Run* runs;
  int count;

  MESHLA_DEVICE Run at(Index position) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (runs[middle].length <= position) {
        low = middle;
      } else {
        high = middle;
      }
    }
    const Run run = runs[low];
    return {run.from + position - run.length, run.to + position - run.length, 1};
  }
};

template <class V>
struct CopyRuns {
  View<const V> from;
  RunList rows;
  RunList cols;
  View<V> to;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    const Run row = rows.at(i);
    const Run col = cols.at(j);
    to(row.to, col.to) = from(row.from, col.from);
  }
};

template <class V>
struct Add {
  V alpha;
  View<const V> x;
  V beta;
  View<V> y;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    y(i, j) = (alpha == V{} ? V{} : alpha * x(i, j)) + (beta == V{} ? V{} : beta * y(i, j));
  }
};

template <class From, class V>
struct Convert {
  View<const From> from;
  View<V> to;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    const From x = from(i, j);
    to(i, j) =
        from_parts<V>(static_cast<Part<V>>(real_part(x)), static_cast<Part<V>>(imag_part(x)));
  }
};

template <class V>
struct Map {
  Entrywise f;
  View<const V> from;
  View<V> to;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    const V x = from(i, j);
    to(i, j) = from_parts<V>(f == Entrywise::magnitude ? magnitude_of(x) : real_part(x));
  }
};

template <class V>
struct Scale {
  const Part<V>* row_factors;
  const Part<V>* col_factors;
  View<V> a;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    a(i, j) = a(i, j) * (row_factors != nullptr ? row_factors[i] : 1) *
              (col_factors != nullptr ? col_factors[j] : 1);
  }
};

/// Writes out a triangle with its zeros and ones, and beside it a copy of `b`, so that a general
/// product can overwrite `b`. It visits as many entries as the larger of the two has.
template <class V>
struct SpellOutTriangle {
  Triangle triangle;
  View<const V> a;
  View<V> full;
  View<const V> b;
  View<V> copy;

  MESHLA_DEVICE void operator()(Index i, Index j) const {
    if (i < b.rows() && j < b.cols()) copy(i, j) = b(i, j);
    if (i >= a.rows() || j >= a.cols()) return;
    if (i == j && triangle.diagonal == Diagonal::unit) {
      full(i, j) = from_parts<V>(1);
    } else {
      full(i, j) = (triangle.uplo == Uplo::lower ? i >= j : i <= j) ? a(i, j) : V{};
    }
  }
};

/// Through shared memory, so that both sides are read and written along their columns.
template <class V>
struct Transpose {
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  static constexpr int side = warp_size;
  struct Shared {
    V tile[side][side + 1];
  };

  bool conjugates;
  View<const V> from;
  View<V> to;
  Mask mask;
  int tiles_down = static_cast<int>(ceil_div(to.rows(), side));

  Index blocks() const { return tiles_down * ceil_div(to.cols(), side); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Index top = Index{block_index() % tiles_down} * side;
    const Index left = Index{block_index() / tiles_down} * side;
    const int lane = lane_index();
    for (int k = warp_index(); k < side; k += threads / warp_size) {
      if (top + k < to.rows() && left + lane < to.cols()) {
        shared.tile[k][lane] = from(left + lane, top + k);
      }
    }
    sync_block();
    for (int k = warp_index(); k < side; k += threads / warp_size) {
      if (top + lane < to.rows() && left + k < to.cols() && contains(mask, top + lane, left + k)) {
        const V x = shared.tile[lane][k];
        to(top + lane, left + k) = conjugates ? conjugated(x) : x;
      }
    }
  }
};

/// A block takes one column, or enough rows to read whole cache lines.
template <class V>
struct LineNorms {
  using R = Part<V>;
  static constexpr int threads = 256;
  static constexpr int resident_blocks = 4;
  struct Shared {
    R totals[threads];
  };

  LineNorm norm;
  bool by_rows;
  View<const V> a;
  Mask mask;
  R* norms;
  Index lines = by_rows ? a.rows() : a.cols();
  int lines_per_block = by_rows ? 16 : 1;

  Index blocks() const { return ceil_div(lines, lines_per_block); }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    const Index line = Index{block_index()} * lines_per_block + thread_index() % lines_per_block;
    R result = total(shared, line, norm == LineNorm::one ? LineNorm::one : LineNorm::max, 1);
    if (norm == LineNorm::two) {
      const R squares = total(shared, line, LineNorm::two, result);
      if (result > 0 && std::isfinite(result)) result *= std::sqrt(squares);
    }
    if (thread_index() < lines_per_block && line < lines) norms[line] = result;
  }

  /// For the 2-norm, the sum of squares in units of `unit`.
  MESHLA_DEVICE R total(Shared& shared, Index line, LineNorm kind, R unit) const {
    const auto join = [kind](R x, R y) {
      return kind != LineNorm::max ? x + y : y > x || std::isnan(y) ? y : x;
    };
    const int self = thread_index();
    const Index length = line >= lines ? 0 : by_rows ? a.cols() : a.rows();
    R own = 0;
    for (Index k = self / lines_per_block; k < length; k += threads / lines_per_block) {
      const Index i = by_rows ? line : k;
      const Index j = by_rows ? k : line;
      if (!mask.covers_all() && !contains(mask, i, j)) continue;
      const R size = magnitude_of(a(i, j));
      own = join(own, kind == LineNorm::two ? (size / unit) * (size / unit) : size);
    }
    sync_block();
    shared.totals[self] = own;
    for (int half = threads / 2; half >= lines_per_block; half /= 2) {
      sync_block();
      if (self < half) shared.totals[self] = join(shared.totals[self], shared.totals[self + half]);
    }
    sync_block();
    return shared.totals[self % lines_per_block];
  }
};

}  // namespace meshla::cuda

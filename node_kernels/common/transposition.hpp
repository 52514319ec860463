#pragma once

#include "meshla/kernels.hpp"
#include "node_kernels/common/transposition_plan.hpp"

// In-place transposition in three stages (Sung et al., PPoPP 2014), for any backend. A backend
// supplies `Steps`, an object with the members move(RunArrays, Strands), move(Tiles) and
// move(Restride).
namespace meshla::transposition {

/// `count` arrays of `places` runs each, end to end, whose runs are to follow the same strands.
template <class T>
struct RunArrays {
  T* first;
  Index run_length;
  Index places;
  Index count;
  /// Room for what lies beyond each piece, in each array.
  T* saved;

  constexpr T* run(Index array, Place place) const {
    return first + (array * places + place) * run_length;
  }
  constexpr T* saved_run(Index array, Index piece) const {
    return saved + (piece * count + array) * run_length;
  }
};

/// `count` contiguous tiles, end to end, each of which is to become op(itself).
template <class T>
struct Tiles {
  Op op;
  T* first;
  Index rows;
  Index cols;
  Index count;

  constexpr View<T> before(Index tile) const { return {first + tile * rows * cols, rows, cols}; }
  constexpr View<T> after(Index tile) const { return {first + tile * rows * cols, cols, rows}; }
};

/// A change of leading dimension: two views with one shape and one first entry.
template <class T>
struct Restride {
  View<T> from;
  View<T> to;
};

/// Cuts a restride into blocks. A block lands only on itself and on blocks with earlier turns, so
/// it may be written as soon as those have been read.
template <class T>
class RestrideBlocks {
 public:
  RestrideBlocks(const Restride<T>& job, Index most_entries)
      : job_(job),
        down_(ceil_div(job.from.rows(), most_entries)),
        height_(ceil_div(job.from.rows(), down_)),
        width_(down_ == 1 ? most_entries / height_ : 1),
        count_(down_ * ceil_div(job.from.cols(), width_)) {}

  constexpr Index count() const { return count_; }

  /// Empty past the last turn.
  constexpr Restride<T> block(Index turn) const {
    if (turn >= count_) return {};
    const Index top = in_order(turn) % down_ * height_;
    const Index left = in_order(turn) / down_ * width_;
    const Range rows{top, std::min(job_.from.rows(), top + height_)};
    const Range cols{left, std::min(job_.from.cols(), left + width_)};
    return {job_.from.block(rows, cols), job_.to.block(rows, cols)};
  }

  /// The turn of the block that holds `address` at the start, or else of the last one before it.
  constexpr Index turn_at(const T* address) const {
    const Index offset = address - job_.from.data();
    const Index j = std::min(offset / job_.from.ld(), job_.from.cols() - 1);
    const Index i = std::min(offset - j * job_.from.ld(), job_.from.rows() - 1);
    return in_order(j / width_ * down_ + i / height_);
  }

 private:
  /// Columns that spread out start with the last.
  constexpr Index in_order(Index k) const {
    return job_.to.ld() < job_.from.ld() ? k : count_ - 1 - k;
  }

  Restride<T> job_;
  Index down_;
  Index height_;
  Index width_;
  Index count_;
};

/// Runs a plan.
template <Scalar T, class Steps>
class Stages {
 public:
  Stages(Kernels<T>& kernels, Steps steps, const Plan& plan, std::byte* workspace)
      : kernels_(kernels), steps_(steps), plan_(plan), workspace_(workspace) {}

  void run(Op op, View<T> a) {
    around_core(op, a, [&] { run_three_stages(op, a.data()); });
  }

  /// Sets aside the rows and columns that the tiles do not cover, closes the gaps, calls
  /// `transpose_core`, and makes room for them again.
  template <class TransposeCore>
  void around_core(Op op, View<T> a, TransposeCore transpose_core) {
    if (a.empty()) return;
    const Index height = plan_.rows.core;
    const Index width = plan_.cols.core;
    const Range kept{0, std::min(height, a.rows())};
    const Range below{kept.end, a.rows()};
    const Range right{width, a.cols()};
    const View<T> peeled_rows(at(0), a.cols(), below.size());
    const View<T> peeled_cols(at(plan_.peeled_cols_at), right.size(), kept.size());
    kernels_.copy(op, a.row_block(below), peeled_rows, {});
    kernels_.copy(op, a.block(kept, right), peeled_cols, {});

    const View<T> result(a.data(), a.cols(), a.rows());
    if (height > 0) {
      restride({{a.data(), height, width, a.ld()}, {a.data(), height, width}});
      transpose_core();
      restride({{a.data(), width, kept.size()}, result.block({0, width}, kept)});
    }
    kernels_.copy(Op::none, peeled_rows, result.col_block(below), {});
    kernels_.copy(Op::none, peeled_cols, result.block(right, kept), {});
  }

  /// Transposes `count` arrays of rows x cols runs.
  void transpose_runs(T* first, Index run_length, Index rows, Index cols, Index count) {
    if (rows == 1 || cols == 1) return;
    steps_.move(arrays(first, run_length, rows * cols, count), strands(rows, cols, count));
  }

  void transpose_tiles(Op op, T* first, Index count) {
    const Tiles<T> tiles{op, first, plan_.rows.tile, plan_.cols.tile, count};
    if ((tiles.rows > 1 && tiles.cols > 1) || (Complex<T> && op == Op::adjoint)) steps_.move(tiles);
  }

 private:
  /// The first stage makes each band of rows a contiguous slab. Within a slab, the second
  /// transposes the tiles, and the third joins their columns.
  void run_three_stages(Op op, T* first) {
    const Division down = plan_.rows;
    const Division across = plan_.cols;
    transpose_runs(first, down.tile, down.tiles(), across.core, 1);

    const Index slab = down.tile * across.core;
    if (down.tile == 1 || across.tiles() == 1) {
      return transpose_tiles(op, first, down.tiles() * across.tiles());
    }
    const Index group =
        std::clamp<Index>(plan_.limits.cache_bytes / Index{sizeof(T)} / slab, 1, down.tiles());
    const Strands within_slab = strands(down.tile, across.tiles(), group);
    for_each_piece({0, down.tiles()}, group, [&](Range slabs) {
      T* const start = first + slabs.begin * slab;
      transpose_tiles(op, start, slabs.size() * across.tiles());
      steps_.move(arrays(start, across.tile, slab / across.tile, slabs.size()), within_slab);
    });
  }

  void restride(const Restride<T>& job) {
    if (job.from.cols() > 1 && job.from.ld() != job.to.ld()) steps_.move(job);
  }

  Strands strands(Index rows, Index cols, Index count) const {
    return find_strands(rows, cols, strand_length(rows * cols * count, plan_.limits));
  }

  RunArrays<T> arrays(T* first, Index run_length, Index places, Index count) const {
    return {first, run_length, places, count, at(plan_.room_at + plan_.limits.room_bytes)};
  }

  T* at(Index offset) const { return reinterpret_cast<T*>(workspace_ + offset); }

  Kernels<T>& kernels_;
  Steps steps_;
  const Plan& plan_;
  std::byte* workspace_;
};

/// Calls hold(start), move(from, to) and close(last) for each cycle or piece of a strand.
template <class Hold, class Move, class Close>
void follow(const Strand& strand, Multiplier source, Hold hold, Move move, Close close) {
  Place start = strand.first;
  for (Place cycle = 0; cycle < strand.cycles; ++cycle) {
    hold(start);
    Place to = start;
    for (Place step = 1; step < strand.length; ++step) {
      const Place from = source(to);
      move(from, to);
      to = from;
    }
    close(to);
    start = strand.next_cycle(start, source.modulus());
  }
}

}  // namespace meshla::transposition

#include "dist/factor/qr_tree.hpp"

#include <bit>

#include "dist/factor/gram.hpp"
#include "dist/messages.hpp"

// A reduction tree that ends in LAPACK's reflectors. The rows below the panel's top square are
// compressed to triangles by QR, block by block and then rank by rank. Those transformations leave
// the top rows alone, so the reflectors of the top square with the last triangle under it, carried
// back down the tree, are the reflectors of the panel itself, with the same t and r.
namespace meshla {
namespace {

/// A multiple of the width, so that no block starts inside a triangle of the level before.
Index block_height(const Tuning& tuning, Index width) {
  return round_up(std::max(tuning.qr_row_block, 2 * width), width);
}

template <Scalar T>
class Tree {
 public:
  Tree(Lane& lane, const MatrixRef<T>& below, int root, View<T> top, View<T> r, View<T> t)
      : lane_(lane),
        kernels_(lane.kernels<T>()),
        column_(below.grid().state().along(below.row_axis().over())),
        rows_(below.row_axis()),
        width_(below.cols()),
        block_height_(block_height(below.grid().tuning(), width_)),
        gram_tallness_(below.grid().tuning().qr_gram_tallness),
        root_(root),
        place_((column_.rank() - root + column_.size()) % column_.size()),
        top_(top),
        r_(r),
        t_(t) {}

  /// Replaces `x`, which stands for the rows of `reach` ranks from this one on, by its rows of the
  /// reflectors.
  void reduce(View<T> x, int reach) {
    const Temporaries temporaries(lane_);
    const bool last = reach >= column_.size();
    if (x.rows() > (last ? 2 : 1) * width_) {
      if (!through_gram_matrix(x, reach)) through_triangles(x, reach);
    } else if (last) {
      const View<T> stack = stacked(top_, x);
      kernels_.qr(stack, r_, t_);
      unstack(stack, top_, x);
    } else if (place_ % (2 * reach) != 0) {
      const View<T> message = stacked(x, {});
      send(lane_, column_, rank_at(place_ - reach), message);
      receive(lane_, column_, rank_at(place_ - reach), message);
      unstack(message, x, {});
    } else {
      const int child = place_ + reach;
      const View<T> message = lane_.scratch.take<T>(rows_sent_by(child, reach), width_);
      receive(lane_, column_, rank_at(child), message);
      const View<T> stack = stacked(x, message);
      reduce(stack, 2 * reach);
      unstack(stack, x, message);
      send(lane_, column_, rank_at(child), message);
    }
  }

  /// As `reduce`, unless it refuses.
  bool through_gram_matrix(View<T> x, int reach) {
    if (x.rows() < gram_tallness_ * width_) return false;
    const Temporaries temporaries(lane_);
    GramQr<T> block(lane_, x);
    if (!block.factor()) return false;
    reduce(block.triangle(), reach);
    block.expand();
    return true;
  }

 private:
  void through_triangles(View<T> x, int reach) {
    const Index blocks = std::max<Index>(1, x.rows() / block_height_);
    const auto block = [&](Index b) {
      return x.row_block({b * block_height_, b + 1 == blocks ? x.rows() : (b + 1) * block_height_});
    };
    const auto square = [&](Index b) { return Range{b * width_, (b + 1) * width_}; };
    const View<T> triangles = lane_.scratch.take<T>(blocks * width_, width_);
    const View<T> ts = lane_.scratch.take<T>(width_, blocks * width_);
    const View<T> weights = lane_.scratch.take<T>(width_, width_);

    for (Index b = 0; b < blocks; ++b) {
      kernels_.qr(block(b), triangles.row_block(square(b)), ts.col_block(square(b)));
    }
    reduce(triangles, reach);
    // Each block's v becomes (I - v t v^H) [m; 0], where m is again upper triangular.
    for (Index b = blocks - 1; b >= 0; --b) {
      const View<T> m = triangles.row_block(square(b));
      const View<T> v_top = block(b).row_block(square(0));
      kernels_.gemm(-1, Op::adjoint, v_top, Op::none, m, 0, weights, {});
      kernels_.trmm(Side::left, {Uplo::upper}, ts.col_block(square(b)), weights);
      kernels_.trmm(Side::right, {Uplo::upper}, weights, block(b));
      kernels_.add(1, m, 1, v_top, {});
    }
  }

  Index rows_sent_by(int place, int reach) const {
    Index rows = 0;
    for (int p = place; p < std::min(place + reach, column_.size()); ++p) {
      rows += rows_.local_size(rank_at(p));
    }
    return std::min(rows, width_);
  }

  View<T> stacked(View<const T> upper, View<const T> lower) {
    const View<T> stack = lane_.scratch.take<T>(upper.rows() + lower.rows(), width_);
    kernels_.copy(Op::none, upper, stack.row_block({0, upper.rows()}), {});
    kernels_.copy(Op::none, lower, stack.row_block({upper.rows(), stack.rows()}), {});
    return stack;
  }

  void unstack(View<const T> stack, View<T> upper, View<T> lower) {
    kernels_.copy(Op::none, stack.row_block({0, upper.rows()}), upper, {});
    kernels_.copy(Op::none, stack.row_block({upper.rows(), stack.rows()}), lower, {});
  }

  int rank_at(int place) const { return (root_ + place) % column_.size(); }

  Lane& lane_;
  Kernels<T>& kernels_;
  const Communicator& column_;
  Axis rows_;
  Index width_;
  Index block_height_;
  Index gram_tallness_;
  int root_;
  int place_;  // Counted from the root.
  View<T> top_;
  View<T> r_;
  View<T> t_;
};

}  // namespace

template <Scalar T>
void factor_qr_panel(Lane& lane, const MatrixRef<T>& v, View<T> r, View<T> t) {
  const Axis& rows = v.row_axis();
  const Index width = v.cols();
  const int root = rows.owner(0);
  const MatrixRef<T> below = v.row_block({width, v.rows()});
  if (rows.processes() == 1 && v.rows() < 4 * block_height(v.grid().tuning(), width)) {
    Tree<T> tree(lane, below, root, v.local().row_block({0, width}), r, t);
    if (!tree.through_gram_matrix(below.local(), 1)) lane.kernels<T>().qr(v.local(), r, t);
    return;
  }
  change_aligned(
      lane, v.row_block({0, width}), rows.all_on(root, width), v.col_axis(),
      [&](View<T> top) { Tree<T>(lane, below, root, top, r, t).reduce(below.local(), 1); });
  broadcast(lane, v.grid().state().along(rows.over()), root, r, t);
}

Index qr_panel_workspace(const Tuning& tuning, const Axis& rows, Index width) {
  if (width == 0) return 0;
  // A narrower panel may have more blocks, but they hold no more in all.
  const Index blocks = rows.largest_local_size() / std::max(tuning.qr_row_block, 2 * width) + 1;
  const auto levels =
      static_cast<Index>(std::bit_width(static_cast<std::size_t>(rows.size())) +
                         std::bit_width(static_cast<std::size_t>(rows.processes())));
  return (4 * blocks + 8 * std::min<Index>(levels, blocks + rows.processes() + 1)) *
         (width * width + 64);
}

#define MESHLA_INSTANTIATE(T) template decltype(factor_qr_panel<T>) factor_qr_panel<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

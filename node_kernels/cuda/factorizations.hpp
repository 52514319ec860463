#pragma once

#include "meshla/error.hpp"
#include "node_kernels/common/recursive.hpp"
#include "node_kernels/cuda/device/lu_panel.hpp"
#include "node_kernels/cuda/device/qr_blocks.hpp"
#include "node_kernels/cuda/device/qr_panel.hpp"
#include "node_kernels/cuda/products.hpp"

namespace meshla::cuda {

/// The common recursions, over the panel kernels.
template <Scalar T>
class Factorizations {
  using V = Number<T>;

 public:
  Factorizations(Launcher& launcher, Kernels<T>& kernels)
      : launcher_(launcher), kernels_(kernels) {}

  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) {
    if (a.rows() > std::numeric_limits<std::int32_t>::max()) {
      throw Error(Error::Kind::input, "LU on a GPU takes fewer than 2^31 rows");
    }
    const auto in_leaves_of = [&]<class Leaf>(std::type_identity<Leaf>) {
      // The swaps of a leaf go to all columns at once, so the recursion has none left to make.
      const auto by_loop = [&](View<T> panel, Pivots steps, Breakdown where) {
        const Index done = a.rows() - panel.rows();
        lu_leaf_by_leaf<Leaf>(pivoting, a.row_block({done, a.rows()}), {done, done + panel.cols()},
                              steps, where);
      };
      const Index width = loop_width(crossover::lu_loop_entries, a.rows(), Leaf::width);
      recursive::lu<T>(kernels_, recursive::Leaf{width, by_loop}, Pivoting::none, a, pivots,
                       breakdown);
    };
    using Wide = LuPanel<V, panel_width<V>>;
    using Narrow = LuPanel<V, narrow_panel_width<V>>;
    if (a.rows() <= launcher_.panel_capacity<Wide>()) {
      in_leaves_of(std::type_identity<Wide>());
    } else if (a.rows() <= launcher_.panel_capacity<Narrow>()) {
      in_leaves_of(std::type_identity<Narrow>());
    } else {
      in_leaves_of(std::type_identity<LuColumn<V>>());
    }
  }

  void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) {
    // The lower factor of the transpose of a is the transpose of a's upper factor.
    const auto in_one_launch = [&](View<T> block, Breakdown where) {
      const auto l = Strided<V>::of(uplo == Uplo::lower ? Op::none : Op::transpose, numbers(block));
      Strided<V> conjugate = l;
      conjugate.conjugates = true;
      launcher_.run_wavefront(Wavefront<V>{l, conjugate, Diagonal::stored, where});
    };
    const Index width = std::is_same_v<T, double> ? crossover::double_cholesky_leaf
                                                  : crossover::other_cholesky_leaf;
    recursive::cholesky(kernels_, recursive::Leaf{width, in_one_launch}, uplo, a, breakdown);
  }

  void qr(View<T> v, View<T> r, View<T> t) {
    const auto in_leaves_of = [&]<class Leaf>(std::type_identity<Leaf>) {
      const auto by_loop = [&](View<T> panel, View<T> its_r, View<T> its_t) {
        qr_leaf_by_leaf<Leaf>(panel, its_r, its_t);
      };
      const Index width = loop_width(crossover::qr_loop_entries, v.rows(), Leaf::width);
      recursive::qr(kernels_, recursive::Leaf{width, by_loop}, v, r, t);
    };
    using Wide = QrPanel<V, panel_width<V>>;
    if (v.rows() <= launcher_.panel_capacity<Wide>()) {
      in_leaves_of(std::type_identity<Wide>());
    } else {
      in_leaves_of(std::type_identity<QrPanel<V, 8>>());
    }
  }

 private:
  /// A loop over the leaves of a panel has far fewer launches than the recursion, but goes through
  /// all columns for each leaf.
  static Index loop_width(Index most_entries, Index rows, Index leaf) {
    constexpr Index widest = 1024;
    return std::clamp(most_entries / std::max<Index>(rows, 1) / leaf * leaf, 2 * leaf, widest);
  }

  /// Factors the columns `panel` of `a`, and swaps the rows of all.
  template <class Leaf>
  void lu_leaf_by_leaf(Pivoting pivoting, View<T> a, Range panel, Pivots pivots,
                       Breakdown breakdown) {
    auto* const top_rows = launcher_.scratch<TopRow>();
    for_each_piece({0, panel.size()}, Leaf::width, [&](Range steps) {
      const View<T> rest = a.row_block({steps.begin, a.rows()});
      const Range own{panel.begin + steps.begin, panel.begin + steps.end};
      const Range right{own.end, panel.end};
      const Range below{own.size(), rest.rows()};
      launcher_.run_panel(Leaf{{pivoting, numbers(rest.col_block(own)), pivots.sub(steps),
                                breakdown.from(steps.begin), top_rows}},
                          rest.rows());
      launcher_.run(SwapAndSolve<V>{top_rows, numbers(rest), own, right});
      kernels_.gemm(-1, Op::none, rest.block(below, own), Op::none,
                    rest.block({0, own.size()}, right), 1, rest.block(below, right), {});
    });
  }

  /// For each leaf k, y_k = t_k^H v_k^H v. To the right of the leaf, that updates the panel. To its
  /// left, it makes up the unit lower triangle y for which t y^H is the block diagonal of t.
  template <class Leaf>
  void qr_leaf_by_leaf(View<T> v, View<T> r, View<T> t) {
    constexpr Index leaf = Leaf::width;
    const Index n = v.cols();
    const View<T> y(launcher_.scratch<T>(), n, n);
    T* const spare = y.data() + round_up(y.size(), 64);
    const Index room = launcher_.scratch<T>() + Launcher::scratch_bytes / sizeof(T) - spare;

    for_each_piece({0, n}, leaf, [&](Range own) {
      const View<T> below = v.row_block({own.begin, v.rows()});
      const View<T> reflectors = below.col_block(own);
      launcher_.run_panel(
          Leaf{numbers(reflectors), numbers(r.block(own, own)), numbers(t.block(own, own))},
          below.rows());
      if (own.size() == n) return;

      // The product is small and deep, so the blocks share its terms.
      auto product = Products<T>::kernel_for(
          {1, Op::adjoint, reflectors, Op::none, below, 0, {spare, own.size(), n}});
      const Index wanted =
          std::min<Index>(ceil_div(crossover::qr_product_blocks, product.tiles), room / (leaf * n));
      product.slice = round_up(ceil_div(below.rows(), wanted), Tile<V>::chunk);
      launcher_.run(product);
      const View<T> slices(spare, own.size(), n * ceil_div(below.rows(), product.slice));
      launcher_.run(WeighSlices<V>{numbers(t.block(own, own)), numbers(slices), own,
                                   numbers(y.row_block(own))});
      const Range right{own.end, n};
      kernels_.gemm(-1, Op::none, reflectors, Op::none, y.block(own, right), 1,
                    below.col_block(right), {});
    });
    if (n <= leaf) return;
    launcher_.for_each_entry(
        n, n, {}, SeparateR<V>{static_cast<int>(leaf), numbers(v), numbers(r), numbers(t)});
    kernels_.trsm(Side::right, {Uplo::lower, Op::adjoint, Diagonal::unit}, y, t);
  }

  Launcher& launcher_;
  Kernels<T>& kernels_;
};

}  // namespace meshla::cuda

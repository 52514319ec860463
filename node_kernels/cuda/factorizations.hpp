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
    // A leaf's swaps go to all columns in one launch, so the recursion has none left to make.
    const auto narrow = [&](View<T> leaf, Pivots steps, Breakdown where) {
      launcher_.run_panel(LuPanel<V>{pivoting, numbers(leaf), steps, where}, leaf.rows());
      if (pivoting == Pivoting::none) return;
      kernels_.swap_rows(steps, Direction::forward,
                         a.row_block({a.rows() - leaf.rows(), a.rows()}));
    };
    recursive::lu<T>(kernels_, recursive::Leaf{leaf_width(a.rows()), narrow}, Pivoting::none, a,
                     pivots, breakdown);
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
    // The loop has far fewer launches than the recursion, but reads all columns for each leaf.
    const Index leaf = leaf_width(v.rows());
    const Index affordable =
        crossover::qr_loop_entries / std::max<Index>(v.rows(), 1) / leaf * leaf;
    const auto by_loop = [&](View<T> panel, View<T> its_r, View<T> its_t) {
      qr_leaf_by_leaf(leaf, panel, its_r, its_t);
    };
    recursive::qr(kernels_, recursive::Leaf{std::clamp(affordable, 2 * leaf, widest_loop), by_loop},
                  v, r, t);
  }

 private:
  static constexpr Index widest_loop = 1024;

  Index leaf_width(Index rows) const {
    return rows <= launcher_.panel_capacity() ? Index{panel_width<V>} : crossover::overflowing_leaf;
  }

  /// For each leaf k, y_k = t_k^H v_k^H v. To the right of the leaf, that updates the panel. To its
  /// left, it makes up the unit lower triangle y for which t y^H is the block diagonal of t.
  void qr_leaf_by_leaf(Index leaf, View<T> v, View<T> r, View<T> t) {
    const Index n = v.cols();
    const View<T> y(launcher_.scratch<T>(), n, n);
    T* const spare = y.data() + round_up(y.size(), 64);
    const Index room = launcher_.scratch<T>() + Launcher::scratch_bytes / sizeof(T) - spare;

    for_each_piece({0, n}, leaf, [&](Range own) {
      const View<T> below = v.row_block({own.begin, v.rows()});
      const View<T> reflectors = below.col_block(own);
      launcher_.run_panel(
          QrPanel<V>{numbers(reflectors), numbers(r.block(own, own)), numbers(t.block(own, own))},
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

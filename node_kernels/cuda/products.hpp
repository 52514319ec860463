#pragma once

#include <optional>

#include "node_kernels/common/recursive.hpp"
#include "node_kernels/cuda/device/product.hpp"
#include "node_kernels/cuda/launcher.hpp"

namespace meshla::cuda {

/// gemm, trsm and trmm. cuBLAS gets the large rectangles. Our kernels take what is small, where
/// they start sooner, and the edges of masks.
template <Scalar T>
class Products {
  using V = Number<T>;

 public:
  Products(Launcher& launcher, Kernels<T>& kernels) : launcher_(launcher), kernels_(kernels) {}

  void gemm(const Product<T>& p) {
    if (p.c.empty()) return;
    const Range cols{0, p.c.cols()};
    const Range rows{0, p.c.rows()};
    const Range first = p.mask.rows_in_column(0, rows.end);
    const Range last = p.mask.rows_in_column(cols.end - 1, rows.end);
    const auto part = [&](Range is, Range js) {
      if (!is.empty()) gemm(p.block(is, js));
    };
    // Cuts keep the alignment that the fastest kernels of cuBLAS need.
    const Range reach{first.begin / cut * cut, last.end};
    const Range inside{round_up(last.begin, cut),
                       first.end == rows.end ? rows.end : (first.end - 1) / cut * cut};

    if (reach != rows) return part(reach, cols);
    if (is_small(p)) return multiply(p);
    if (inside == rows) return launcher_.stream().gemm(p);
    if (inside.size() >= 2 * cut) {
      part({0, inside.begin}, cols);
      part(inside, cols);
      return part({inside.end, rows.end}, cols);
    }
    if (const auto uplo = plain_triangle(p);
        uplo && cols.size() > 2 * crossover::own_diagonal_block) {
      return multiply_triangle(*uplo, p);
    }
    if (cols.size() <= crossover::own_edge_columns) return multiply(p);
    const recursive::Halves halves = recursive::halve(cols.size(), cut);
    part(rows, halves.head);
    part(rows, halves.tail);
  }

  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) {
    const Index systems = side == Side::left ? b.cols() : b.rows();
    const Index width = systems < crossover::many_systems ? crossover::wide_solve_leaf
                                                          : crossover::narrow_solve_leaf;
    const auto solve = [&](View<const T> block, View<T> x) {
      for_each_system(side, x, Launcher::most_tile_rows * Tile<V>::side,
                      [&](View<T> some) { substitute(side, triangle, block, some); });
    };
    recursive::triangular<T>(kernels_, recursive::Leaf{width, solve}, recursive::Triangular::solve,
                             side, triangle, a, b);
  }

  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) {
    const auto by_gemm = [&](View<const T> block, View<T> x) {
      const View<T> full(launcher_.scratch<T>(), block.rows(), block.rows());
      const Index room = Launcher::scratch_bytes / Index{sizeof(T)} - round_up(full.size(), cut);
      for_each_system(side, x, room / block.rows() / cut * cut, [&](View<T> some) {
        const View<T> copy(full.data() + round_up(full.size(), cut), some.rows(), some.cols());
        launcher_.for_each_entry(std::max(some.rows(), full.rows()),
                                 std::max(some.cols(), full.cols()), {},
                                 SpellOutTriangle<V>{triangle, numbers(block), numbers(full),
                                                     numbers(View<const T>(some)), numbers(copy)});
        if (side == Side::left) return gemm({1, triangle.op, full, Op::none, copy, 0, some});
        gemm({1, Op::none, copy, triangle.op, full, 0, some});
      });
    };
    recursive::triangular<T>(kernels_, recursive::Leaf{512, by_gemm},
                             recursive::Triangular::multiply, side, triangle, a, b);
  }

  /// Our kernel for a product.
  static Multiply<V> kernel_for(const Product<T>& p) {
    return {number(p.alpha),
            Strided<V>::of(p.op_a, numbers(p.a)),
            Strided<V>::of(p.op_b, numbers(p.b)).transposed(),
            number(p.beta),
            numbers(p.c),
            p.mask};
  }

 private:
  static constexpr Index cut = 64;

  static bool is_small(const Product<T>& p) {
    const Index tiled = round_up(p.c.rows(), Tile<V>::side) * round_up(p.c.cols(), Tile<V>::side);
    return p.depth() <= crossover::own_product_depth &&
           tiled <= crossover::own_product_terms / round_up(p.depth(), Tile<V>::chunk);
  }

  /// Which triangle of a square the mask is, if it is one.
  static std::optional<Uplo> plain_triangle(const Product<T>& p) {
    const Mask& mask = p.mask;
    if (p.c.rows() != p.c.cols() || mask.rows.gap != 0 || mask.cols.gap != 0) return std::nullopt;
    const Index diagonal = mask.rows.first - mask.cols.first;
    if (mask.lowest == diagonal && mask.highest == Mask::unbounded) return Uplo::lower;
    if (mask.highest == diagonal && mask.lowest == -Mask::unbounded) return Uplo::upper;
    return std::nullopt;
  }

  void multiply(const Product<T>& p) { launcher_.run(kernel_for(p)); }

  /// A triangle is one square, two of half the size, four of a quarter and so on. Each size is one
  /// call, which is faster than the syrk of cuBLAS.
  void multiply_triangle(Uplo uplo, const Product<T>& p) {
    const Index order = p.c.rows();
    for (Index size = crossover::own_diagonal_block; size < order; size *= 2) {
      const auto square_from = [&](Index first) {
        const Range head{first, first + size};
        const Range tail{head.end, std::min(order, head.end + size)};
        return uplo == Uplo::lower ? p.block(tail, head) : p.block(head, tail);
      };
      const Index whole = order / (2 * size);
      if (whole > 0) launcher_.stream().gemm(square_from(0), whole, 2 * size);
      if (order % (2 * size) > size) launcher_.stream().gemm(square_from(2 * size * whole));
    }
    launcher_.run(kernel_for(p).only_diagonal_blocks(crossover::own_diagonal_block));
  }

  template <class Visit>
  static void for_each_system(Side side, View<T> b, Index most, Visit visit) {
    const bool left = side == Side::left;
    for_each_piece({0, left ? b.cols() : b.rows()}, most,
                   [&](Range some) { visit(left ? b.col_block(some) : b.row_block(some)); });
  }

  /// Every case is x m^T = b with a lower m, read with other strides.
  void substitute(Side side, Triangle triangle, View<const T> a, View<T> b) {
    const bool left = side == Side::left;
    auto x = Strided<V>::of(left ? Op::transpose : Op::none, numbers(b));
    auto m = Strided<V>::of(triangle.op, numbers(a));
    if (!left) m = m.transposed();
    if (left != triangle.acts_as_lower()) {
      x = x.cols_reversed();
      m = m.cols_reversed().transposed().cols_reversed().transposed();
    }
    launcher_.run_wavefront(Wavefront<V>{x, m, triangle.diagonal, {}});
  }

  Launcher& launcher_;
  Kernels<T>& kernels_;
};

}  // namespace meshla::cuda

#include "node_kernels/host/host_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "node_kernels/common/recursive.hpp"
#include "node_kernels/host/row_moves.hpp"

namespace meshla::host {
namespace {

// Rough costs, which only decide how many threads take part.
template <Scalar T>
double cycles_to_move(Index entries) {
  return static_cast<double>(entries) * sizeof(T) / 16;
}

template <Scalar T>
double cycles_to_multiply(Index entries, Index depth) {
  return static_cast<double>(entries) * static_cast<double>(depth) * sizeof(T) /
         (Complex<T> ? 32 : 64);
}

}  // namespace

template <Scalar T>
template <class Body>
void HostKernels<T>::for_each_column(View<T> a, const Mask& mask, Body body) const {
  if (a.empty()) return;
  team_.share(a.cols(), cycles_to_move<T>(a.size()), [&](Range cols) {
    for (Index j = cols.begin; j < cols.end; ++j) {
      const Range rows = mask.rows_in_column(j, a.rows());
      if (!rows.empty()) body(j, rows);
    }
  });
}

template <Scalar T>
void HostKernels<T>::fill(T value, View<T> a, const Mask& mask) {
  for_each_column(a, mask,
                  [&](Index j, Range rows) { std::fill_n(&a(rows.begin, j), rows.size(), value); });
}

template <Scalar T>
void HostKernels<T>::copy(Op op, View<const T> from, View<T> to, const Mask& mask) {
  if (op == Op::none) {
    return for_each_column(to, mask, [&](Index j, Range rows) {
      std::copy_n(&from(rows.begin, j), rows.size(), &to(rows.begin, j));
    });
  }
  const auto transpose = [&](Range rows, Range cols) {
    tile_.transpose(op, from.block(cols, rows), to.block(rows, cols));
  };
  team_.share(to.cols(), cycles_to_move<T>(to.size()), [&](Range share) {
    // Rows that a group of columns has in common go as a block, and the fringes one by one.
    for_each_piece(share, mask.covers_all() ? share.size() : 16, [&](Range cols) {
      const Range common = intersect(mask.rows_in_column(cols.begin, to.rows()),
                                     mask.rows_in_column(cols.end - 1, to.rows()));
      transpose(common, cols);
      for (Index j = cols.begin; j < cols.end && !mask.covers_all(); ++j) {
        const Range rows = mask.rows_in_column(j, to.rows());
        transpose(intersect(rows, {0, common.begin}), {j, j + 1});
        transpose(intersect(rows, {common.end, to.rows()}), {j, j + 1});
      }
    });
  });
}

template <Scalar T>
void HostKernels<T>::copy_runs(View<const T> from, std::span<const Run> rows,
                               std::span<const Run> cols, View<T> to) {
  Index height = 0;
  for (const Run& run : rows) height += run.length;
  for (const Run& col_run : cols) {
    team_.share(col_run.length, cycles_to_move<T>(height * col_run.length), [&](Range share) {
      const auto columns = [&](Index first) {
        return Range{first + share.begin, first + share.end};
      };
      copy_rows(from.col_block(columns(col_run.from)), rows, height,
                to.col_block(columns(col_run.to)));
    });
  }
}

template <Scalar T>
void HostKernels<T>::add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) {
  if (alpha == T(0) && beta == T(1)) return;
  for_each_column(y, mask, [&](Index j, Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      y(i, j) = (alpha == T(0) ? T(0) : alpha * x(i, j)) + (beta == T(0) ? T(0) : beta * y(i, j));
    }
  });
}

template <Scalar T>
void HostKernels<T>::map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) {
  for_each_column(to, mask, [&](Index j, Range rows) {
    if (f == Entrywise::magnitude) {
      return tile_.magnitudes(&from(rows.begin, j), rows.size(), &to(rows.begin, j));
    }
    for (Index i = rows.begin; i < rows.end; ++i) to(i, j) = std::real(from(i, j));
  });
}

template <Scalar T>
void HostKernels<T>::convert(View<const OtherPrecision<T>> from, View<T> to) {
  for_each_column(to, {}, [&](Index j, Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) to(i, j) = static_cast<T>(from(i, j));
  });
}

template <Scalar T>
void HostKernels<T>::scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) {
  for_each_column(a, {}, [&](Index j, Range rows) {
    const Real<T> col_factor = col_factors != nullptr ? col_factors[j] : 1;
    for (Index i = rows.begin; i < rows.end; ++i) {
      a(i, j) = a(i, j) * (row_factors != nullptr ? row_factors[i] : 1) * col_factor;
    }
  });
}

template <Scalar T>
void HostKernels<T>::line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                                Real<T>* norms) {
  const bool by_rows = lines == Lines::rows;
  team_.share(by_rows ? a.rows() : a.cols(), cycles_to_move<T>(a.size()), [&](Range share) {
    // The kernel keeps a total for each line, which should stay in cache.
    for_each_piece(share, 4096, [&](Range part) {
      tile_.line_norms(norm, lines, by_rows ? a.row_block(part) : a.col_block(part),
                       by_rows ? mask.from(part.begin, 0) : mask.from(0, part.begin),
                       norms + part.begin);
    });
  });
}

template <Scalar T>
void HostKernels<T>::gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta,
                          View<T> c, const Mask& mask) {
  Product<T> product{alpha, op_a, a, op_b, b, beta, c, mask};
  if (c.empty()) return;
  if (alpha == T(0) || product.depth() == 0) return add(0, c, beta, c, mask);
  if (beta != T(0) && beta != T(1)) add(0, c, std::exchange(product.beta, T(1)), c, mask);

  const Index threads = team_.threads_for(cycles_to_multiply<T>(c.size(), product.depth()));
  if (threads == 1) {
    return team_.run(1, 1, [&](Index, const PackingSpace& space) { tile_.gemm(product, space); });
  }
  if (product.depth() >= 8 * threads * std::max(c.rows(), c.cols()) && c.size() <= 1 << 14) {
    return gemm_by_slices(product, threads);
  }
  // Threads pack their own operands, so blocks of c are kept near square. A mask makes the blocks
  // unequal, and more of them even that out.
  const Index blocks = mask.covers_all() ? threads : 4 * threads;
  const auto perimeter = [&](Index down) { return c.rows() / down + c.cols() * down / blocks; };
  Index down = blocks;
  for (Index d = 1; d < blocks; ++d) {
    if (blocks % d == 0 && perimeter(d) < perimeter(down)) down = d;
  }
  team_.run(blocks, threads, [&](Index block, const PackingSpace& space) {
    const Range rows = Team::share_of(c.rows(), down, block % down);
    const Range cols = Team::share_of(c.cols(), blocks / down, block / down);
    if (!rows.empty() && !cols.empty()) tile_.gemm(product.block(rows, cols), space);
  });
}

// Each thread reads only its own part of the operands. The sums are added in a fixed order.
template <Scalar T>
void HostKernels<T>::gemm_by_slices(const Product<T>& product, Index threads) {
  const View<T> c = product.c;
  std::vector<T> sums(static_cast<std::size_t>(threads * c.size()));
  const auto sum_of = [&](Index slice) {
    return View(sums.data() + slice * c.size(), c.rows(), c.cols());
  };
  team_.run_one_each(threads, [&](Index slice, const PackingSpace& space) {
    const Range depth = Team::share_of(product.depth(), threads, slice);
    tile_.gemm(
        {product.alpha, product.op_a, op_block(product.op_a, product.a, {0, c.rows()}, depth),
         product.op_b, op_block(product.op_b, product.b, depth, {0, c.cols()}), 0, sum_of(slice),
         product.mask},
        space);
  });
  for (Index slice = 0; slice < threads; ++slice) {
    add(1, sum_of(slice), slice == 0 ? product.beta : 1, c, product.mask);
  }
}

template <Scalar T>
void HostKernels<T>::triangular(recursive::Triangular task, Side side, Triangle triangle,
                                View<const T> a, View<T> b) {
  const bool left = side == Side::left;
  const auto small = [&](View<const T> block, View<T> x) {
    team_.share(left ? x.cols() : x.rows(), cycles_to_multiply<T>(x.size(), block.rows() / 2),
                [&](Range share) {
                  tile_.triangular(task, side, triangle, block,
                                   left ? x.col_block(share) : x.row_block(share));
                });
  };
  // The recursion passes over b several times, so with a small triangle it takes pieces that stay
  // in cache.
  const Index lines = left ? b.cols() : b.rows();
  const Index cached = round_up(
      team_.size() * (Index{1} << 18) / Index{sizeof(T)} / std::max<Index>(a.rows(), 1), 96);
  const bool in_pieces = a.rows() > triangular_leaf_width && a.rows() <= 4 * triangular_leaf_width;
  for_each_piece({0, lines}, in_pieces ? cached : lines, [&](Range some) {
    recursive::triangular<T>(*this, recursive::Leaf{triangular_leaf_width, small}, task, side,
                             triangle, a, left ? b.col_block(some) : b.row_block(some));
  });
}

template <Scalar T>
void HostKernels<T>::trsm(Side side, Triangle triangle, View<const T> a, View<T> b) {
  triangular(recursive::Triangular::solve, side, triangle, a, b);
}

template <Scalar T>
void HostKernels<T>::trmm(Side side, Triangle triangle, View<const T> a, View<T> b) {
  triangular(recursive::Triangular::multiply, side, triangle, a, b);
}

template <Scalar T>
void HostKernels<T>::swap_rows(Pivots pivots, Direction direction, View<T> a) {
  if (a.empty()) return;
  const Index threads = team_.threads_for(4 * static_cast<double>(pivots.count * a.cols()));
  team_.run(threads, threads, [&](Index task, const PackingSpace& space) {
    const View<T> part =
        a.col_block(threads == 1 ? Range{0, a.cols()} : Team::share_of(a.cols(), threads, task));
    swap_rows_in(pivots, direction, part, space);
  });
}

template <Scalar T>
void HostKernels<T>::lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) {
  const auto narrow = [&](View<T> block, Pivots steps, Breakdown where) {
    tile_.lu(pivoting, block, steps, where);
  };
  recursive::lu<T>(*this, recursive::Leaf{lu_leaf_width, narrow}, pivoting, a, pivots, breakdown);
}

template <Scalar T>
void HostKernels<T>::cholesky(Uplo uplo, View<T> a, Breakdown breakdown) {
  const auto small = [&](View<T> block, Breakdown where) { tile_.cholesky(uplo, block, where); };
  recursive::cholesky(*this, recursive::Leaf{cholesky_leaf_width, small}, uplo, a, breakdown);
}

template <Scalar T>
void HostKernels<T>::qr(View<T> v, View<T> r, View<T> t) {
  recursive::qr(*this, recursive::Leaf{qr_leaf_width, tile_.qr}, v, r, t);
}

#define MESHLA_INSTANTIATE(T) template class HostKernels<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::host

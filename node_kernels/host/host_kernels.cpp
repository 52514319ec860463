#include "node_kernels/host/host_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "node_kernels/common/recursive.hpp"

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

/// Several columns for each run, so that the cache misses of single rows overlap.
template <int Cols, Scalar T>
void copy_runs_in_columns(const T* from, Index from_ld, std::span<const Run> rows, T* to,
                          Index to_ld) {
  for (const Run run : rows) {
    for (int j = 0; j < Cols; ++j) {
      const T* const source = from + run.from + j * from_ld;
      T* const target = to + run.to + j * to_ld;
      if (run.length > 1) {
        std::copy_n(source, run.length, target);
        continue;
      }
      prefetch_far(from_ld > to_ld ? source + Cols * from_ld : target + Cols * to_ld);
      *target = *source;
    }
  }
}

/// Through integer registers, which store twice as fast.
template <Scalar T>
void swap_entries(T* x, T* y) {
  std::array<std::byte, sizeof(T)> first;
  std::array<std::byte, sizeof(T)> second;
  std::memcpy(first.data(), x, sizeof(T));
  std::memcpy(second.data(), y, sizeof(T));
  std::memcpy(static_cast<void*>(x), second.data(), sizeof(T));
  std::memcpy(static_cast<void*>(y), first.data(), sizeof(T));
}

/// Several columns for each pivot, so that their cache misses overlap with each other and with
/// those of the next columns.
template <int Cols, bool Prefetch, Scalar T>
void swap_in_columns(Pivots pivots, Direction direction, T* first, Index ld) {
  const Index step = direction == Direction::forward ? 1 : -1;
  Index row = direction == Direction::forward ? 0 : pivots.count - 1;
  for (Index turn = 0; turn < pivots.count; ++turn, row += step) {
    T* const other = first + (pivots.rows[row] - pivots.origin);
    for (int j = 0; j < Cols; ++j) {
      if constexpr (Prefetch) {
        prefetch_far(other + (Cols + j) * ld);
        if (turn % 8 == 0) prefetch_far(first + row + (Cols + j) * ld);
      }
      swap_entries(first + row + j * ld, other + j * ld);
    }
  }
}

template <bool Prefetch, Scalar T>
void swap_one_by_one(Pivots pivots, Direction direction, View<T> a) {
  Index j = 0;
  for (; j + 4 <= a.cols(); j += 4)
    swap_in_columns<4, Prefetch>(pivots, direction, a.column(j), a.ld());
  for (; j < a.cols(); ++j) swap_in_columns<1, false>(pivots, direction, a.column(j), a.ld());
}

/// For swaps that move most rows: each column is read in order, and written once.
template <Scalar T>
void permute(Pivots pivots, Direction direction, View<T> a, const PackingSpace& space) {
  auto* const sources = reinterpret_cast<std::uint32_t*>(space.left.data());
  T* const copy = reinterpret_cast<T*>(space.right.data());
  std::iota(sources, sources + a.rows(), 0);
  for (Index turn = 0; turn < pivots.count; ++turn) {
    const Index row = direction == Direction::forward ? turn : pivots.count - 1 - turn;
    std::swap(sources[row], sources[pivots.rows[row] - pivots.origin]);
  }
  constexpr Index line = 64 / sizeof(T);
  for (Index j = 0; j < a.cols(); ++j) {
    T* const column = a.column(j);
    std::copy_n(column, a.rows(), copy);
    const auto move = [&](Index i) {
      std::memcpy(static_cast<void*>(column + i), copy + sources[i], sizeof(T));
    };
    Index i = 0;
    for (; i + line <= a.rows(); i += line) {
      prefetch_far(column + a.ld() + i);
      for (Index k = 0; k < line; ++k) move(i + k);
    }
    for (; i < a.rows(); ++i) move(i);
  }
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
  const bool scattered = height < 8 * std::ssize(rows);
  for (const Run& col_run : cols) {
    team_.share(col_run.length, cycles_to_move<T>(height * col_run.length), [&](Range share) {
      const auto copy_columns = [&]<int Cols>(Index j) {
        copy_runs_in_columns<Cols>(from.column(col_run.from + j), from.ld(), rows,
                                   to.column(col_run.to + j), to.ld());
      };
      Index j = share.begin;
      for (; scattered && j + 4 <= share.end; j += 4) copy_columns.template operator()<4>(j);
      for (; j < share.end; ++j) copy_columns.template operator()<1>(j);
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
    const bool fits = a.rows() * Index{sizeof(T)} <= std::ssize(space.left);
    if (fits && part.cols() >= 16 && a.rows() >= 64 && 2 * pivots.count >= a.rows()) {
      permute(pivots, direction, part, space);
    } else if (a.size() * Index{sizeof(T)} > std::ssize(space.left)) {
      swap_one_by_one<true>(pivots, direction, part);
    } else {
      swap_one_by_one<false>(pivots, direction, part);
    }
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

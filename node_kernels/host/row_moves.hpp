#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "node_kernels/host/tile_kernels.hpp"

// Moving single rows of a column-major array, on one thread. The cost is in cache misses.
namespace meshla::host {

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

/// Copies runs of rows, `height` in all, in every column.
template <Scalar T>
void copy_rows(View<const T> from, std::span<const Run> rows, Index height, View<T> to) {
  const bool scattered = height < 8 * std::ssize(rows);
  Index j = 0;
  for (; scattered && j + 4 <= to.cols(); j += 4) {
    copy_runs_in_columns<4>(from.column(j), from.ld(), rows, to.column(j), to.ld());
  }
  for (; j < to.cols(); ++j) {
    copy_runs_in_columns<1>(from.column(j), from.ld(), rows, to.column(j), to.ld());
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

template <Scalar T>
void swap_rows_in(Pivots pivots, Direction direction, View<T> a, const PackingSpace& space) {
  const bool fits = a.rows() * Index{sizeof(T)} <= std::ssize(space.left);
  if (fits && a.cols() >= 16 && a.rows() >= 64 && 2 * pivots.count >= a.rows()) {
    permute(pivots, direction, a, space);
  } else if (a.size() * Index{sizeof(T)} > std::ssize(space.left)) {
    swap_one_by_one<true>(pivots, direction, a);
  } else {
    swap_one_by_one<false>(pivots, direction, a);
  }
}

}  // namespace meshla::host

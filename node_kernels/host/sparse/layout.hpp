#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "meshla/sparse_kernels.hpp"

// How the host stores a sparse matrix. docs/sparse-speed.md describes it.
namespace meshla::host {

/// Counts from a window's first row, or from its lowest column.
using NarrowIndex = std::uint16_t;

/// How the rows of a group find their entries of x.
enum class Form : std::uint8_t {
  /// Consecutive rows on the same diagonals, padded where one lacks an entry. A batch has one list
  /// of offsets from row to column.
  diagonals,
  /// Rows with the same columns, which come in runs. A run has one index.
  blocks,
  /// Any rows of one length. An entry has one index.
  slices,
  /// A single row. An entry has one index.
  rows,
};

inline constexpr int diagonals_height = 8;
inline constexpr int slice_height = 4;
/// The most rows of a block, and the most columns.
inline constexpr int block_side = 4;

/// Groups of rows, all of one shape. The values of a group are a column-major height x length
/// array.
struct Batch {
  Form form = Form::rows;
  std::uint8_t height = 1;
  /// The columns of a run.
  std::uint8_t width = 1;
  /// Of diagonals, the first row. Otherwise, where the rows start in the window's list.
  NarrowIndex first = 0;
  NarrowIndex groups = 0;
  LocalIndex length = 0;

  constexpr Index rows() const { return Index{groups} * height; }
  constexpr Index values() const { return rows() * length; }
  constexpr bool gathers() const { return form == Form::slices || form == Form::rows; }
  constexpr Index indices() const {
    if (form == Form::blocks) return Index{groups} * (length / width);
    return gathers() ? values() : length;
  }
};

/// A place in each of the arrays that a product streams through.
struct Position {
  Index values = 0;
  Index narrow = 0;
  Index wide = 0;
};

/// What the indices are of the batches that gather.
enum class Reach : std::uint8_t {
  /// Narrow, and counted from the window's base.
  near,
  /// Columns.
  far,
  /// Places in the stage.
  staged,
};

/// Consecutive rows, few enough for their piece of y to stay in cache while they are taken in
/// another order.
struct Window {
  Range rows;
  Range batches;
  Position start;
  Reach reach = Reach::far;
  LocalIndex base = 0;

  constexpr Position after(const Batch& batch, Position at) const {
    at.values += batch.values();
    (reach == Reach::near && batch.gathers() ? at.narrow : at.wide) += batch.indices();
    return at;
  }
};

/// A copy of x for the windows whose columns are scattered. staging.hpp says why.
struct Stage {
  /// Bins are padded to a multiple of this, which is whole cache lines.
  static constexpr Index granule = 16;

  struct Bin {
    Range cols;
    Range places;
  };

  std::vector<Bin> bins;
  /// For each place, its column, counted from the first of its bin.
  std::span<NarrowIndex> sources;
  Index size = 0;
};

/// Kernels read up to this many elements past the indices and values that they use.
inline constexpr Index overrun = 256;

/// All of a matrix but its values.
struct SparseLayout {
  Index samples = 1;
  /// Whether vectors are too long to stay in cache beside the matrix.
  bool long_vectors = false;
  std::vector<Window> windows;
  std::vector<Batch> batches;
  /// The list of each window starts at the number of its first row.
  std::span<NarrowIndex> listed_rows;
  std::span<NarrowIndex> narrow;
  std::span<LocalIndex> wide;
  /// For each sample, padding included.
  Index values = 0;
  Stage stage;

  std::span<const Batch> batches_of(const Window& window) const {
    return {batches.begin() + window.batches.begin, batches.begin() + window.batches.end};
  }
};

}  // namespace meshla::host

#pragma once

#include <cstdint>
#include <limits>

#include "meshla/sparse_kernels.hpp"

namespace meshla::cuda {

/// One warp's share of a sparse matrix: four blocks of eight strands, each of `width` entries. Four
/// entries of a block's strands are a tile for `mma`. Where the width is no multiple of four, the
/// last tiles are narrower and not padded.
///
/// Strand 4 g + b is row g of block b. So a lane, which holds the same place in the tiles of all
/// blocks, finds its rows and its indices side by side, and ends with the sum of its own strand.
struct SheetForm {
  enum Kind {
    /// Each row is dealt out over 2^spread strands.
    whole_rows,
    /// A part of one long row, whose sum a second step adds to those of the other parts.
    part,
    /// A strand has `split` entries of one short row, and then those of another.
    pairs,
    /// Each entry is a row. With a width of 0, they are empty rows.
    singles,
  };

  static constexpr int blocks = 4;
  static constexpr int strands = 8 * blocks;
  static constexpr int tile_width = 4;
  static constexpr int widest = 32;
  static constexpr std::uint16_t no_row = 0xffff;
  /// In place of an index. Padding reads no entry of x, so no NaN reaches a row through it.
  template <class Stored>
  static constexpr Stored padding = std::numeric_limits<Stored>::min();

  int kind = whole_rows;
  int width = 0;
  int spread = 0;
  int split = 0;
  /// In each block, 2^sharing neighbouring rows have the same indices, which are stored once.
  int sharing = 0;
  /// Indices count from an entry's own row, as suits a stencil, or else from the sheet's origin.
  bool from_diagonal = false;
  /// Indices take 16 bits and not 32.
  bool narrow = false;

  constexpr std::uint32_t packed() const {
    return kind | width << 2 | spread << 8 | split << 11 | sharing << 13 | from_diagonal << 15 |
           narrow << 16;
  }

  static constexpr SheetForm unpacked(std::uint32_t bits) {
    const auto field = [=](int first, int size) {
      return static_cast<int>(bits >> first & (size - 1));
    };
    return {field(0, 4),  field(2, 64),      field(8, 8),      field(11, 4),
            field(13, 4), field(15, 2) != 0, field(16, 2) != 0};
  }

  constexpr int entries() const { return width * strands; }
  /// How many it lists. A row that is spread stands with each of its strands.
  constexpr int rows() const { return strands * (kind == singles ? 4 : kind == pairs ? 2 : 1); }

  /// Of the tiles that start at entry `first` of the strands. Not positive past the end.
  constexpr int tile_width_at(int first) const {
    return width - first < tile_width ? width - first : tile_width;
  }

  /// Where the indices for entry (g, q) of those tiles stand, in units of one for each block.
  constexpr int index_slot(int first, int g, int q) const {
    return (first * 8 >> sharing) + (g >> sharing) * tile_width_at(first) + q;
  }

  /// The same for the values of blocks 2 half and 2 half + 1, in units of two.
  constexpr int value_slot(int first, int half, int g, int q) const {
    return first * 16 + (8 * half + g) * tile_width_at(first) + q;
  }
};

/// Its words hold its rows, as distances from `origin`, and then its column indices.
struct alignas(16) Sheet {
  static constexpr int word_alignment = 8;

  /// Where its values start, in units of 32, and its words, in units of `word_alignment`.
  std::uint32_t values;
  std::uint32_t words;
  LocalIndex origin;
  std::uint32_t form;
};

/// Consecutive entries of one row of an ensemble.
struct alignas(16) Segment {
  Index first;
  LocalIndex row;
  std::int32_t count;
};

/// A row whose parts are summed apart.
struct SplitRow {
  LocalIndex row;
  std::int32_t parts;
  Index first_part;
};

}  // namespace meshla::cuda

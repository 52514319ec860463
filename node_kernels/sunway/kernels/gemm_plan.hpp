#pragma once

#include "node_kernels/sunway/kernels/layout.hpp"

namespace meshla::sunway {

/// What the plan of a product depends on.
struct GemmShape {
  Index rows;
  Index cols;
  Index depth;
  Index scalar_bytes;
  bool complex;
  /// Whether the depth runs down the columns of the operand, as it is stored.
  bool a_along_depth;
  bool b_along_depth;
  bool reads_c;
  /// Of the rows of c; see phase_of.
  Index phase;
};

/// One side of c, cut into blocks of equal tiles. Blocks differ by at most a unit in each tile, so
/// that no block leaves CPEs idle.
struct TileCuts {
  Index size = 0;
  /// A tile is a multiple of this, but for the first, which is short by `phase`, and the last.
  Index unit = 1;
  Index phase = 0;
  /// In a block.
  Index tiles = mesh_side;
  Index blocks = 1;

  /// Of one tile from each block.
  Index units() const { return ceil_div(size + phase, unit * tiles); }
  Index longest() const { return unit * ceil_div(units(), blocks); }

  Range pieces(Index block, Range which) const {
    const Range own = slice(units(), block, blocks);
    const auto cut = [&](Index i) {
      return std::clamp<Index>((own.begin * tiles + i * own.size()) * unit - phase, 0, size);
    };
    return {cut(which.begin), cut(which.end)};
  }
  Range piece(Index block, Index i) const { return pieces(block, {i, i + 1}); }
  Range block(Index i) const { return pieces(i, {0, tiles}); }
};

/// How an operand reaches the CPEs that need it.
struct Feed {
  Scope scope = Scope::row;
  /// The most rows of op(a), or columns of op(b), that these CPEs need at a time.
  Index width = 0;
  Index step_depth = 0;
  /// Whether the neighbouring mesh row needs the same lines.
  bool twinned = false;
  /// Unless zero, it is loaded for up to this many steps at once, since one step's blocks are
  /// short.
  Index chunk_steps = 0;
  /// Whether the senders of a chunked a transpose their parts, which saves the receivers from it.
  bool in_panels = false;

  bool chunked() const { return chunk_steps > 0; }
  /// The lines of a chunk that one CPE holds. A panel is whole vectors.
  Index share() const { return round_up(ceil_div(width, mesh_side), in_panels ? 8 : 1); }

  /// The entries of LDM for what has arrived, for what is loaded, and for what is being sent.
  Index slot_entries() const { return 2 * width * step_depth; }
  Index held_entries() const {
    return (chunked() ? (twinned ? 1 : 2) * share() * chunk_steps : width) * step_depth;
  }
  Index staged_entries() const { return chunked() ? (twinned ? 2 : 1) * share() * step_depth : 0; }
};

/// The mesh works on one block of c at a time, a tile on each CPE, in steps of some depth.
struct GemmPlan {
  TileCuts rows;
  TileCuts cols;
  Index step_depth = 1;
  /// As in Feed.
  Index a_chunk_steps = 0;
  Index b_chunk_steps = 0;
  bool a_in_panels = false;

  /// The mesh rows that share a row of tiles. With 2, the tiles stand 4 x 16, and can be tall
  /// enough for the fastest DMA.
  Index fold() const { return mesh_side / rows.tiles; }
  Index tile_entries() const { return rows.longest() * cols.longest(); }
  Feed a_feed() const {
    return {Scope::row, rows.longest(), step_depth, fold() == 2, a_chunk_steps, a_in_panels};
  }
  Feed b_feed() const {
    return {Scope::column, fold() * cols.longest(), step_depth, false, b_chunk_steps};
  }
};

/// Of the plans that fit the LDM and are about the fastest, the one with the fewest messages.
GemmPlan plan_gemm(const GemmShape& shape, const Model& model, bool tunes_level_2);

}  // namespace meshla::sunway

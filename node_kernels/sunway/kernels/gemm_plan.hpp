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

/// The mesh works on one block of c at a time, a tile on each CPE, in steps of some depth.
struct GemmPlan {
  Cuts rows;
  Cuts cols;
  /// The mesh rows that share a row of tiles. With 2, the tiles stand 4 x 16, and can be tall
  /// enough for the fastest DMA.
  int fold = 1;
  Index step_depth = 1;
  /// Unless zero, the operand is loaded for this many steps at once, since one step's blocks are
  /// short.
  Index a_chunk_steps = 0;
  Index b_chunk_steps = 0;

  Index tiles_down() const { return mesh_side / fold; }
  Index tiles_across() const { return Index{mesh_side} * fold; }
};

/// Of the plans that fit the LDM, the one with the least estimated time.
GemmPlan plan_gemm(const GemmShape& shape, const Model& model);

}  // namespace meshla::sunway

#pragma once

#include <vector>

#include "dist/grid_state.hpp"

namespace meshla {

/// One panel of a factorization: its columns, and the process column that factors it.
struct Step {
  Range columns;
  int owner;
};

/// Cuts the first `count` indices of `columns` into panels near `preferred` in width. A panel that
/// lies within a block stays with its owner; narrow blocks are aggregated, and take turns.
std::vector<Step> plan_steps(const Tuning& tuning, const Axis& columns, Index count,
                             Index preferred);

/// For LU and Cholesky, which on one rank can be a single recursion.
std::vector<Step> plan_recursive_steps(const GridState& grid, const Axis& rows,
                                       const Axis& columns);

Index widest(const std::vector<Step>& steps);

}  // namespace meshla

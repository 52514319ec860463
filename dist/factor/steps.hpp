#pragma once

#include <vector>

#include "dist/grid_state.hpp"

namespace meshla {

/// One panel of a factorization: its columns, and the process column that factors it.
struct Step {
  Range columns;
  int owner;
};

/// The order in which steps are taken, and the rows that their panels have.
struct Course {
  enum class Reach { diagonal_down, diagonal_up, all_rows };

  Direction direction = Direction::forward;
  Reach reach = Reach::diagonal_down;

  Range rows_of(Range columns, Index rows) const {
    return {reach == Reach::diagonal_down ? columns.begin : 0,
            reach == Reach::diagonal_up ? columns.end : rows};
  }
  /// The columns whose turn comes after these, of `count` in all.
  Range after(Range columns, Index count) const {
    return direction == Direction::forward ? Range{columns.end, count} : Range{0, columns.begin};
  }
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

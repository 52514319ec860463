#pragma once

#include "meshla/axis.hpp"
#include "meshla/grid.hpp"

namespace meshla {

/// Beyond any memory, and far enough below 2^63 that index arithmetic cannot overflow.
inline constexpr Index largest_side = Index{1} << 48;

/// One side of a Layout, checked. A block of 0 asks for the tuned one.
Axis make_axis(const Grid& grid, Over over, Index size, Index block, int source);

}  // namespace meshla

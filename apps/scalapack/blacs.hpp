#pragma once

#include <optional>

#include "meshla/axis.hpp"
#include "meshla/grid.hpp"

namespace meshla::scalapack {

/// This rank's place in a BLACS grid.
struct Place {
  Axis::Seat row;
  Axis::Seat col;
};

/// Nothing if the context is not valid on this rank, as on ranks outside its grid.
std::optional<Place> place_in(int context);

/// The grid that stands for a valid context, until blacs_gridexit. Collective the first time.
const Grid& grid_of(int context, const Place& place);

}  // namespace meshla::scalapack

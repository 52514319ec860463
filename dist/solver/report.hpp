#pragma once

#include <string>
#include <vector>

#include "meshla/solver.hpp"

namespace meshla {

/// On the slowest rank, from a time that MPI_Wtime gave. Collective.
double seconds_since(double start, const Grid& grid);

/// The fallbacks of a report, and then its own failure.
std::vector<std::string> fallbacks_after(const Report& failed);

}  // namespace meshla

#pragma once

#include <string>
#include <vector>

#include "meshla/solver.hpp"

namespace meshla {

/// On the slowest rank, from a time that MPI_Wtime gave. Collective.
double seconds_since(double start, const Grid& grid);

/// Also sets the digits that are left, for a matrix that is not singular.
template <Scalar T>
void set_rcond(Report& report, double rcond) {
  report.rcond = rcond;
  if (rcond < std::sqrt(epsilon<T>))
    report.digits_left = static_cast<int>(std::log10(rcond / epsilon<T>));
}

/// The fallbacks of a report, and then its own failure.
std::vector<std::string> fallbacks_after(const Report& failed);

/// What the message of a failure gains if the memory limit rules out the method that would be next.
std::string no_room_for(std::string_view method, double bytes, double spare_bytes);

}  // namespace meshla

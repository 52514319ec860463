#pragma once

#include <vector>

#include "meshla/grid.hpp"

// Where the time, the messages and the memory went.
namespace meshla {

/// Writes what each rank did in the grid's factorizations so far to the file in
/// GridOptions::trace, for Perfetto. Does nothing without one, or if the backend models time and so
/// writes its own. Collective.
void write_trace(const Grid& grid);

/// What one process has passed through the library, on all its grids. A collective call counts as
/// one message of its payload, whatever route MPI gives it.
struct Usage {
  Index messages_sent = 0;
  Index bytes_sent = 0;
  Index messages_received = 0;
  Index bytes_received = 0;
  /// Of the whole process, in host memory.
  Index peak_bytes = 0;
};

/// Collective.
std::vector<Usage> usage_by_rank(MPI_Comm comm);

}  // namespace meshla

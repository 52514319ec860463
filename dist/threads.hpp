#pragma once

#include "dist/communicator.hpp"

namespace meshla {

/// OMP_NUM_THREADS, or else this rank's share of the cores that it may run on. Collective.
int default_threads(const Communicator& node);

}  // namespace meshla

#pragma once

#include "dist/communicator.hpp"
#include "meshla/backend.hpp"

namespace meshla {

/// Zeros that all ranks of `comm` have mapped. Collective. Null on all of them unless they are on
/// one node, and that has the memory.
Memory map_together(const Communicator& comm, std::size_t bytes);

}  // namespace meshla

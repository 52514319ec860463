#pragma once

#include <string_view>

#include "meshla/grid.hpp"

namespace meshla {

/// As Grid::require_memory, for the host's memory whatever the backend.
void require_host_memory(const Grid& grid, double bytes, std::string_view purpose);

/// Below this, asking the system takes longer than the work that the memory is for.
inline constexpr double bytes_worth_a_check = 0x1p24;

}  // namespace meshla

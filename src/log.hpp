#pragma once

#include <spdlog/logger.h>

namespace meshla {

/// Writes to standard error at the level in MESHLA_LOG, and is off without it.
spdlog::logger& logger();

}  // namespace meshla

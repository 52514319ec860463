#include "src/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

namespace meshla {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("meshla", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* const level = std::getenv("MESHLA_LOG");
    made.set_level(level != nullptr ? spdlog::level::from_str(level) : spdlog::level::off);
    return made;
  }();
  return instance;
}

}  // namespace meshla

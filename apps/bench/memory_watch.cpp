#include "apps/bench/memory_watch.hpp"

#include <malloc.h>

#include <fstream>
#include <string>

namespace meshla::bench {
namespace {

std::optional<Index> high_water_mark() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    Index kibibytes = 0;
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

MemoryWatch::MemoryWatch() {
  // Freed memory that is still resident could be used again unseen.
  malloc_trim(0);
  std::ofstream control("/proc/self/clear_refs");
  constexpr int reset_high_water_mark = 5;
  if (control << reset_high_water_mark << std::flush) start_ = high_water_mark();
}

std::optional<Index> MemoryWatch::peak_growth() const {
  const std::optional<Index> peak = high_water_mark();
  if (!start_ || !peak) return std::nullopt;
  return *peak - *start_;
}

}  // namespace meshla::bench

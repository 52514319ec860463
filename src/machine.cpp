#include "src/machine.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "src/system_files.hpp"

namespace meshla::machine {
namespace {

const SystemFiles& system_files() {
  static const SystemFiles files("/");
  return files;
}

}  // namespace

std::vector<int> allowed_cpus() {
  constexpr int most_cpus = 8192;  // Linux's own limit, which is past that of one cpu_set_t.
  std::array<cpu_set_t, most_cpus / CPU_SETSIZE> mask{};
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "sched_getaffinity");
  }
  std::vector<int> cpus;
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

int count_cores(const std::vector<int>& cpus) { return system_files().count_cores(cpus); }

std::optional<int> cpu_quota() { return system_files().cpu_quota(); }

std::size_t available_memory() { return system_files().available_memory(); }

std::string describe_bytes(double bytes) {
  std::string exact = fmt::format("{:.0f} bytes", bytes);
  const char* unit = nullptr;
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  return unit == nullptr ? exact : fmt::format("{:.2f} {} ({})", bytes, unit, exact);
}

}  // namespace meshla::machine

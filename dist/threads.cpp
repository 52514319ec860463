#include "dist/threads.hpp"

#include <algorithm>
#include <cstdlib>

#include "src/machine.hpp"

namespace meshla {
namespace {

/// The number at the start of an environment variable, or 0.
int number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text == nullptr ? 0
                         : static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, 4096L));
}

}  // namespace

int default_threads(const Communicator& node) {
  const std::vector<int> cpus = machine::allowed_cpus();
  std::vector<Index> users(
      static_cast<std::size_t>(node.all_reduced<Index>(Reduce::max, cpus.back()) + 1));
  for (const int cpu : cpus) users[cpu] = 1;
  node.all_reduce(Reduce::sum, std::span(users));
  if (const int asked = number_in("OMP_NUM_THREADS"); asked > 0) return asked;

  // Ranks of the job that are outside the grid cannot be asked, and may be on the same cores.
  const int ranks = std::max(
      {node.size(), number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), number_in("MPI_LOCALNRANKS")});
  Index sharers = 1;
  for (const int cpu : cpus) sharers = std::max(sharers, users[cpu] + ranks - node.size());

  int threads = machine::count_cores(cpus) / static_cast<int>(sharers);
  if (const auto quota = machine::cpu_quota()) threads = std::min(threads, *quota / ranks);
  return std::max(threads, 1);
}

}  // namespace meshla

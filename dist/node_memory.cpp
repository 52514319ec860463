#include "dist/node_memory.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <random>

#include "src/shared_memory.hpp"

namespace meshla {

Memory map_together(const Communicator& comm, std::size_t bytes) {
  if (comm.split_by_node().size() != comm.size()) return nullptr;
  std::string name;
  Memory memory;
  if (comm.rank() == 0) {
    name = fmt::format("/meshla-{}-{:x}", getpid(), std::random_device()());
    memory = shared_memory::create(name, bytes);
  }
  comm.broadcast(name, 0);
  if (comm.rank() != 0) memory = shared_memory::open(name, bytes);
  const bool everywhere = comm.all_reduced<Index>(Reduce::min, memory ? 1 : 0) == 1;
  if (comm.rank() == 0) shared_memory::forget(name);
  return everywhere ? std::move(memory) : nullptr;
}

}  // namespace meshla

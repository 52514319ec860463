#include "dist/shared_ring.hpp"

#include <atomic>

#include "dist/node_memory.hpp"

// After the slots come counters: for each slot the turns published, and for each rank those
// released.
namespace meshla {
namespace {

/// Apart, so that no two share a pair of cache lines.
constexpr Index counter_bytes = 128;

}  // namespace

std::unique_ptr<SharedRing> SharedRing::make(const Communicator& comm, Index slot_bytes) {
  slot_bytes = round_up(slot_bytes, 4096);
  const auto bytes =
      static_cast<std::size_t>(slots * slot_bytes + (slots + comm.size()) * counter_bytes);
  Memory memory = map_together(comm, bytes);
  return memory ? std::make_unique<SharedRing>(comm, std::move(memory), slot_bytes) : nullptr;
}

Index SharedRing::next_turn(bool as_root) {
  for (int rank = 0; as_root && rank < comm_.size(); ++rank)
    wait_until(slots + rank, turns_ - slots + 1);
  return turns_++;
}

std::byte* SharedRing::slot(Index turn) const { return memory_.get() + turn % slots * slot_bytes_; }
void SharedRing::publish(Index turn) const { set(turn % slots, turn + 1); }
void SharedRing::await(Index turn) const { wait_until(turn % slots, turn + 1); }
void SharedRing::release(Index turn) const { set(slots + comm_.rank(), turn + 1); }

Index& SharedRing::counter(Index which) const {
  return *reinterpret_cast<Index*>(memory_.get() + slots * slot_bytes_ + which * counter_bytes);
}

void SharedRing::set(Index which, Index value) const {
  std::atomic_ref(counter(which)).store(value, std::memory_order_release);
}

void SharedRing::wait_until(Index which, Index value) const {
  while (std::atomic_ref(counter(which)).load(std::memory_order_acquire) < value) {
    // Keeps other messages moving, and yields the core if MPI is set to.
    int unused = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_.handle(), &unused, MPI_STATUS_IGNORE);
  }
}

}  // namespace meshla

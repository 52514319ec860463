#include "dist/outboxes.hpp"

#include <atomic>

#include "dist/node_memory.hpp"

namespace meshla {
namespace {

/// An attribute of the node's communicator, and freed with it.
struct NodeOutboxes {
  Index bytes = 0;
  std::vector<bool> near{};
  Memory memory{};
  std::optional<Outboxes> outboxes{};
};

NodeOutboxes& attached_to(const Communicator& node) {
  static const int key = [] {
    const auto drop = [](MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
      delete static_cast<NodeOutboxes*>(value);
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop, &made, nullptr);
    return made;
  }();
  void* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(node.handle(), key, &value, &found);
  if (found == 0) {
    value = new NodeOutboxes;
    MPI_Comm_set_attr(node.handle(), key, value);
  }
  return *static_cast<NodeOutboxes*>(value);
}

}  // namespace

void Outbox::announce(const void* parcel, int to) {
  sent_.push_back({to, static_cast<const std::byte*>(parcel) - shared_});
  std::atomic_thread_fence(std::memory_order_release);
  comm_.start_send(std::as_bytes(std::span(&sent_.back().offset, 1)), to, requests_);
}

void Outbox::expect(int from) {
  expected_.push_back({from, 0});
  comm_.start_receive(std::as_writable_bytes(std::span(&expected_.back().offset, 1)), from,
                      requests_);
}

std::vector<std::byte*> Outbox::collect() {
  requests_.wait();
  std::atomic_thread_fence(std::memory_order_acquire);
  std::vector<std::byte*> parcels;
  parcels.reserve(expected_.size());
  for (const Notice& notice : expected_) parcels.push_back(shared_ + notice.offset);
  return parcels;
}

void Outbox::exchange_receipts() {
  std::atomic_thread_fence(std::memory_order_release);
  for (const Notice& notice : expected_)
    comm_.start_send({&notice.receipt, 1}, notice.rank, requests_);
  for (Notice& notice : sent_) comm_.start_receive({&notice.receipt, 1}, notice.rank, requests_);
}

void Outbox::clear() {
  requests_.wait();
  std::atomic_thread_fence(std::memory_order_acquire);
  sent_.clear();
  expected_.clear();
  room_.clear();
}

Outboxes* outboxes_of(const GridState& grid, Index bytes) {
  const Communicator& node = grid.node();
  Backend& backend = grid.backend();
  const bool direct = backend.host_accessible() && &backend.queue() == &backend.priority_queue();
  if (!direct || node.size() == 1 || grid.tuning().shared_panel_bytes == 1) return nullptr;
  NodeOutboxes& own = attached_to(node);
  if (own.bytes < bytes) {
    own.outboxes.reset();
    own.memory.reset();
    own.bytes = round_up(bytes, 4096);
    own.memory = map_together(node, static_cast<std::size_t>(3 * own.bytes * node.size()));
    if (!own.memory) return nullptr;
    own.near.assign(static_cast<std::size_t>(grid.all().size()), false);
    for (const int rank : node.all_gather(grid.all().rank())) own.near[rank] = true;
    const auto outbox = [&](Index k) {
      Memory room(own.memory.get() + (3 * Index{node.rank()} + k) * own.bytes, [](std::byte*) {});
      return Outbox(grid.all(), own.near, own.memory.get(),
                    {std::move(room), static_cast<std::size_t>(own.bytes)});
    };
    own.outboxes.emplace(Outboxes{outbox(0), outbox(1), outbox(2)});
  }
  return own.outboxes ? &*own.outboxes : nullptr;
}

}  // namespace meshla

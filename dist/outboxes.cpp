#include "dist/outboxes.hpp"

#include <atomic>

#include "dist/node_memory.hpp"
#include "dist/traffic.hpp"

namespace meshla {

void Outbox::announce(const void* parcel, Index bytes, int to) {
  traffic::count_sent(bytes);
  sent_.push_back({to, static_cast<const std::byte*>(parcel) - shared_});
  std::atomic_thread_fence(std::memory_order_release);
  comm_.start_send(std::as_bytes(std::span(&sent_.back().offset, 1)), to, requests_);
}

void Outbox::expect(Index bytes, int from) {
  traffic::count_received(bytes);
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

std::unique_ptr<Outboxes> Outboxes::make(const Communicator& all, const Communicator& node,
                                         Index bytes) {
  bytes = round_up(bytes, 4096);
  Memory memory = map_together(node, static_cast<std::size_t>(count * bytes * node.size()));
  return memory ? std::make_unique<Outboxes>(all, node, std::move(memory), bytes) : nullptr;
}

Outboxes::Outboxes(const Communicator& all, const Communicator& node, Memory memory, Index bytes)
    : memory_(std::move(memory)), bytes_(bytes), near_(static_cast<std::size_t>(all.size())) {
  for (const int rank : node.all_gather(all.rank())) near_[rank] = true;
  for (Index k = 0; k < count; ++k) {
    Memory room(memory_.get() + (count * node.rank() + k) * bytes, [](std::byte*) {});
    boxes_.emplace_back(all, near_, memory_.get(),
                        Arena(std::move(room), static_cast<std::size_t>(bytes)));
  }
}

Outbox& Outboxes::cleared(Index turn) {
  Outbox& outbox = boxes_[turn % count];
  outbox.clear();
  return outbox;
}

void Outboxes::clear() {
  for (Outbox& outbox : boxes_) outbox.clear();
}

}  // namespace meshla

#pragma once

#include <algorithm>
#include <optional>

#include "dist/grid_state.hpp"
#include "dist/messages.hpp"
#include "dist/traffic.hpp"

namespace meshla {

/// Takes one panel at a time from its owner to the other ranks along a direction of the grid:
/// through a shared ring if there is one, or else as a broadcast.
class Courier {
 public:
  /// `bytes` is the same on every rank, and covers the attachment too.
  Courier(GridState& grid, Over over, Index bytes)
      : comm_(grid.along(over)), ring_(grid.shared_ring(over, bytes)) {
    if (ring_ != nullptr) return;
    buffer_ = grid.lane().scratch.take<std::byte>(bytes);
    if (!grid.lane().host_accessible && comm_.size() > 1)
      staging_ = grid.lane().staging.carve(bytes);
  }

  /// Starts on the next panel, which `root` may then write into the buffer.
  void open(int root) {
    finish();
    root_ = root;
    if (ring_ == nullptr) return;
    turn_ = ring_->next_turn(is_root());
    buffer_ = ring_->slot(turn_);
  }

  std::byte* buffer() const { return buffer_; }

  /// Sends off the start of the buffer, and a contiguous view that lies elsewhere.
  void send(Lane& lane, Index bytes, View<Index> attachment) {
    if (ring_ == nullptr) {
      staging_.clear();
      messages_.emplace(lane, comm_, staging_);
      messages_->broadcast(View(buffer_, bytes, 1), root_);
      return messages_->broadcast(attachment, root_);
    }
    (is_root() ? traffic::count_sent : traffic::count_received)(bytes);
    attachment_ = std::span(attachment.data(), static_cast<std::size_t>(attachment.size()));
    attached_at_ = reinterpret_cast<Index*>(buffer_ + round_up(bytes, sizeof(Index)));
    if (!is_root()) return;
    std::copy(attachment_.begin(), attachment_.end(), attached_at_);
    ring_->publish(turn_);
  }

  /// The broadcast, while it may be in flight.
  Requests* requests() { return messages_ ? &messages_->requests() : nullptr; }

  /// The root has the panel already, and does not wait for the others to take it.
  void await() {
    if (is_root()) return;
    if (ring_ == nullptr) return finish();
    ring_->await(turn_);
    std::copy_n(attached_at_, attachment_.size(), attachment_.begin());
  }

  /// This rank has no more use for the buffer.
  void release() const {
    if (ring_ != nullptr) ring_->release(turn_);
  }

  void finish() {
    if (messages_) messages_->wait();
    messages_.reset();
  }

 private:
  bool is_root() const { return comm_.rank() == root_; }

  const Communicator& comm_;
  std::byte* buffer_ = nullptr;
  int root_ = 0;

  Arena staging_;
  std::optional<Messages> messages_;

  SharedRing* ring_;
  Index turn_ = 0;
  std::span<Index> attachment_;
  Index* attached_at_ = nullptr;
};

}  // namespace meshla

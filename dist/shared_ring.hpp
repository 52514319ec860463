#pragma once

#include <memory>

#include "dist/communicator.hpp"
#include "meshla/backend.hpp"

namespace meshla {

/// Broadcasts without a copy, among ranks on one node: the root writes into memory that all have
/// mapped, and the others read it there. For a small panel, a message's handshake and system call
/// cost as much as its arithmetic. Every rank takes every turn, in order.
class SharedRing {
 public:
  /// Collective. Null on all ranks unless they are on one node, and that has the memory.
  static std::unique_ptr<SharedRing> make(const Communicator& comm, Index slot_bytes);

  SharedRing(const Communicator& comm, Memory memory, Index slot_bytes)
      : comm_(comm), memory_(std::move(memory)), slot_bytes_(slot_bytes) {}

  Index slot_bytes() const { return slot_bytes_; }

  /// The root waits here until all have released the turn that had the slot before.
  Index next_turn(bool as_root);
  std::byte* slot(Index turn) const;
  void publish(Index turn) const;
  void await(Index turn) const;
  void release(Index turn) const;

 private:
  /// One being written, one being read, and one for a reader that is a step behind.
  static constexpr Index slots = 3;

  Index& counter(Index which) const;
  void set(Index which, Index value) const;
  void wait_until(Index which, Index value) const;

  const Communicator& comm_;
  Memory memory_;
  Index slot_bytes_;
  Index turns_ = 0;
};

}  // namespace meshla

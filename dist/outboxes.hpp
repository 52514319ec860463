#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "dist/arena.hpp"
#include "dist/communicator.hpp"

namespace meshla {

/// Room for parcels that the other ranks of the node read where they lie, which spares a copy. Only
/// a parcel's place is sent, and a receipt once it has been read.
class Outbox {
 public:
  /// `shared` is the start of the node's memory, and `near` says which ranks of `comm` have it.
  Outbox(const Communicator& comm, const std::vector<bool>& near, std::byte* shared, Arena room)
      : comm_(comm), near_(near), shared_(shared), room_(std::move(room)) {}

  bool reaches(int rank) const { return near_[rank]; }
  Arena& room() { return room_; }

  // Each rank calls these in this order, and between two ranks they pair up as messages do.
  void announce(const void* parcel, Index bytes, int to);
  void expect(Index bytes, int from);
  /// The expected parcels, in their order.
  std::vector<std::byte*> collect();
  void exchange_receipts();
  /// Waits until its parcels have been read.
  void clear();

 private:
  struct Notice {
    int rank;
    Index offset;
    std::byte receipt{};
  };

  const Communicator& comm_;
  const std::vector<bool>& near_;
  std::byte* shared_;
  Arena room_;
  std::deque<Notice> sent_;
  std::deque<Notice> expected_;
  Requests requests_;
};

/// This rank's outboxes, which take turns, in memory that all ranks of its node have mapped.
class Outboxes {
 public:
  /// Each of at least `bytes`. Collective over `node`, and null if that lacks the memory.
  static std::unique_ptr<Outboxes> make(const Communicator& all, const Communicator& node,
                                        Index bytes);

  Outboxes(const Communicator& all, const Communicator& node, Memory memory, Index bytes);

  Index bytes() const { return bytes_; }
  /// The outbox for a turn, once the parcels of its last one have been read.
  Outbox& cleared(Index turn);
  void clear();

 private:
  /// One being written, one being read, and one for a reader that is a step behind.
  static constexpr Index count = 3;

  Memory memory_;
  Index bytes_;
  std::vector<bool> near_;
  std::deque<Outbox> boxes_;
};

}  // namespace meshla

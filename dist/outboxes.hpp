#pragma once

#include <array>
#include <deque>
#include <vector>

#include "dist/transfer.hpp"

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
  void announce(const void* parcel, int to);
  void expect(int from);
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

/// One being written, one being read, and one for a reader that is a step behind.
using Outboxes = std::array<Outbox, 3>;

/// Each of at least `bytes`. Collective. Null if the backend, the tuning or the node allows none.
/// They last as long as the grid.
Outboxes* outboxes_of(const GridState& grid, Index bytes);

/// As `transfer`, for a call that all ranks of the grid make. A large transposition then passes
/// through the outboxes.
template <Scalar T>
void transfer_on_all_ranks(Lane& lane, const ConstMatrixRef<T>& from, const MatrixRef<T>& to,
                           Op op);

}  // namespace meshla

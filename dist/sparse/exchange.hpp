#pragma once

#include <optional>
#include <vector>

#include "dist/grid_state.hpp"
#include "dist/messages.hpp"
#include "dist/sparse/buffer.hpp"
#include "meshla/vector.hpp"

namespace meshla {

/// A plan that links some rows of a distributed vector to a compact copy of them on each rank, and
/// moves only those, either way. Every call is collective.
template <Scalar T>
class Exchange {
 public:
  /// `wanted` are the rows of this rank's copy, ascending.
  Exchange(Grid grid, const Partition& partition, std::span<const Index> wanted, Index width);

  T* copy() const { return copy_.data(); }
  double bytes() const { return copy_.bytes() + offered_.bytes() + 2 * transit_.bytes(); }

  /// Starts to fill the copy from the vector, whose share on this rank is `own`.
  void start_fetch(const T* own);
  /// Lets MPI move the messages.
  void poll() { messages_->requests().test(); }
  void finish_fetch() { messages_->wait(); }

  /// Adds each rank's copy to the vector, in the order of the ranks. With a probe, sets its sums to
  /// the inner product with all that was added here.
  void add_back(T* own, Probe<T> probe = {});

 private:
  struct Peer {
    int rank;
    Range rows;
  };

  /// The rows of `from` that belong to each of `to` go to the rows of `into` for each of `senders`.
  void start(const Buffer<T>& from, const std::vector<Peer>& to, const Buffer<T>& into,
             const std::vector<Peer>& senders);

  Grid grid_;
  Index width_;
  /// The ranks that own rows of the copy, and those that want rows from here. Both may be this one.
  std::vector<Peer> sources_;
  std::vector<Peer> clients_;
  Buffer<T> copy_;
  /// The rows that the clients want, and their entries on the way out or in.
  Buffer<LocalIndex> offered_;
  Buffer<T> transit_;
  Buffer<T> probed_;
  Arena staging_;
  std::optional<Messages> messages_;
};

}  // namespace meshla

#pragma once

#include <span>
#include <utility>
#include <vector>

#include "dist/communicator.hpp"
#include "dist/lane.hpp"

namespace meshla {

/// Messages whose contents are contiguous views in backend memory. Where MPI cannot reach that,
/// they pass through host memory, which the caller gives back after `wait`.
class Messages {
 public:
  Messages(Lane& lane, const Communicator& comm) : Messages(lane, comm, lane.staging) {}
  Messages(Lane& lane, const Communicator& comm, Arena& staging)
      : lane_(lane), comm_(comm), staging_(staging) {}

  template <class T>
  void send(View<T> data, std::span<const int> to) {
    const std::span<const std::byte> bytes = outgoing(data, lane_.mpi_accessible);
    for (const int rank : to) comm_.start_send(bytes, rank, requests_);
  }

  template <class T>
  void receive(View<T> data, int from) {
    comm_.start_receive(incoming(data, lane_.mpi_accessible), from, requests_);
  }

  template <class T>
  void broadcast(View<T> data, int root) {
    if (comm_.size() == 1) return;
    // Open MPI's non-blocking collectives take no device pointers.
    const bool direct = lane_.host_accessible;
    comm_.start_broadcast(comm_.rank() == root ? outgoing(data, direct) : incoming(data, direct),
                          root, requests_);
  }

  Requests& requests() { return requests_; }

  /// Work that is queued on the lane after this sees what was received.
  void wait() {
    requests_.wait();
    for (const auto& [staged, target] : std::exchange(arrivals_, {})) {
      lane_.queue.upload(staged, target);
    }
  }

 private:
  template <class T>
  static View<std::byte> bytes_of(View<T> data) {
    auto* const first = const_cast<std::remove_const_t<T>*>(data.data());
    return {reinterpret_cast<std::byte*>(first), data.size() * Index{sizeof(T)}, 1};
  }

  /// Where MPI may read or write the message from now on.
  View<std::byte> reachable(View<std::byte> bytes, bool direct) {
    if (!direct) return staging_.take<std::byte>(bytes.rows(), 1);
    lane_.queue.finish();
    return bytes;
  }

  template <class T>
  std::span<std::byte> outgoing(View<T> data, bool direct) {
    const View<std::byte> buffer = reachable(bytes_of(data), direct);
    if (!direct) lane_.queue.download(bytes_of(data), buffer);
    return {buffer.data(), static_cast<std::size_t>(buffer.rows())};
  }

  template <class T>
  std::span<std::byte> incoming(View<T> data, bool direct) {
    const View<std::byte> buffer = reachable(bytes_of(data), direct);
    if (!direct) arrivals_.emplace_back(buffer, bytes_of(data));
    return {buffer.data(), static_cast<std::size_t>(buffer.rows())};
  }

  Lane& lane_;
  const Communicator& comm_;
  Arena& staging_;
  Requests requests_;
  std::vector<std::pair<View<std::byte>, View<std::byte>>> arrivals_;
};

/// Returns when the contiguous view may be changed again.
template <class T>
void send(Lane& lane, const Communicator& comm, int to, View<T> data) {
  const Temporaries temporaries(lane);
  Messages messages(lane, comm);
  messages.send(data, std::span(&to, 1));
  messages.wait();
}

template <class T>
void receive(Lane& lane, const Communicator& comm, int from, View<T> data) {
  const Temporaries temporaries(lane);
  Messages messages(lane, comm);
  messages.receive(data, from);
  messages.wait();
}

/// Broadcasts contiguous views, and returns when they have arrived.
template <class... T>
void broadcast(Lane& lane, const Communicator& comm, int root, View<T>... data) {
  const Temporaries temporaries(lane);
  Messages messages(lane, comm);
  (messages.broadcast(data, root), ...);
  messages.wait();
}

/// Sums a contiguous view over the ranks of `comm`, in place.
template <Scalar T>
void sum_over(Lane& lane, const Communicator& comm, View<T> data) {
  if (comm.size() == 1) return;
  const Temporaries temporaries(lane);
  const View<T> host = lane.host_accessible ? data : lane.staging.take<T>(data.rows(), data.cols());
  lane.queue.finish();
  if (!lane.host_accessible) lane.queue.download(data, host);
  comm.all_reduce(Reduce::sum, std::span(host.data(), static_cast<std::size_t>(host.size())));
  if (!lane.host_accessible) lane.queue.upload(host, data);
}

}  // namespace meshla

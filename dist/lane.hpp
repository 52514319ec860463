#pragma once

#include <span>
#include <vector>

#include "dist/arena.hpp"
#include "dist/communicator.hpp"
#include "meshla/backend.hpp"

namespace meshla {

/// A queue with temporaries of its own. The queue runs in order, so a temporary can be given back
/// as soon as the last work on it is queued.
struct Lane {
  Queue& queue;
  bool host_accessible;
  /// Whether MPI can send and receive backend memory. Its collectives need `host_accessible`.
  bool mpi_accessible = host_accessible;
  /// Backend memory.
  Arena scratch{};
  /// Host memory, for messages; empty if the backend's own memory serves.
  Arena staging{};
  /// Messages that long local work should keep moving.
  Requests* background = nullptr;

  template <Scalar T>
  Kernels<T>& kernels() const {
    return queue.kernels<T>();
  }

  /// A copy in `scratch`.
  template <class T>
  T* upload(std::span<const T> values) {
    const View<T> copy = scratch.take<T>(std::ssize(values), 1);
    queue.upload({values.data(), copy.rows(), 1}, copy);
    return copy.data();
  }

  /// Column by column.
  template <class T>
  std::vector<std::remove_const_t<T>> download(View<T> a) {
    std::vector<std::remove_const_t<T>> values(static_cast<std::size_t>(a.size()));
    queue.download(a, View(values.data(), a.rows(), a.cols()));
    return values;
  }
};

/// Gives back, when it ends, the temporaries that were taken from a lane during its life.
class Temporaries {
 public:
  explicit Temporaries(Lane& lane) : scratch_(lane.scratch), staging_(lane.staging) {}

 private:
  Arena::Scope scratch_;
  Arena::Scope staging_;
};

}  // namespace meshla

#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla {

/// Messages in flight. Their buffers must stay as they are until `wait` returns or `test` is true.
class Requests {
 public:
  bool empty() const { return requests_.empty(); }
  /// Also lets MPI make progress, which it does not in the background.
  bool test();
  void wait();

 private:
  friend class Communicator;
  std::vector<MPI_Request> requests_;
};

enum class Reduce { sum, max, min };

/// An MPI communicator, owned, for host memory. Messages may be of any length. Those between two
/// ranks arrive in order, so there are no tags.
class Communicator {
 public:
  static Communicator duplicate(MPI_Comm comm);
  Communicator split(int color, int key) const;
  /// The ranks that share this one's node.
  Communicator split_by_node() const;

  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&&) = delete;
  ~Communicator();

  MPI_Comm handle() const { return comm_; }
  int size() const { return size_; }
  int rank() const { return rank_; }

  void start_send(std::span<const std::byte> data, int to, Requests& requests) const;
  void start_receive(std::span<std::byte> data, int from, Requests& requests) const;
  void start_broadcast(std::span<std::byte> data, int root, Requests& requests) const;

  void barrier() const;

  template <class T>
  void broadcast(std::span<T> data, int root) const {
    Requests requests;
    start_broadcast(std::as_writable_bytes(data), root, requests);
    requests.wait();
  }
  void broadcast(std::string& text, int root) const;

  /// In place, for Index and the scalars; complex ones only sum. Max and min may lose a NaN.
  template <class T>
  void all_reduce(Reduce how, std::span<T> data) const;

  template <class T>
  T all_reduced(Reduce how, T value) const {
    all_reduce(how, std::span(&value, 1));
    return value;
  }

  /// Each rank's value, by rank, for a small type that can be copied as bytes.
  template <class T>
  std::vector<T> all_gather(const T& value) const {
    std::vector<T> values(static_cast<std::size_t>(size_));
    all_gather(&value, sizeof(T), values.data());
    return values;
  }

  /// Gives values[r] to rank r, and puts what that rank gives in its place.
  void all_to_all(std::span<Index> values) const;

  /// Runs `step`, which must not communicate. If it throws anywhere, all ranks throw the Error of
  /// the lowest that did.
  void all_or_none(const std::function<void()>& step) const;
  /// Likewise, for a step that only rank 0 runs.
  void on_root(const std::function<void()>& step) const;

 private:
  explicit Communicator(MPI_Comm owned);
  void all_gather(const void* own, int bytes, void* all) const;

  MPI_Comm comm_;
  int size_ = 0;
  int rank_ = 0;
};

}  // namespace meshla

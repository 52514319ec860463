#pragma once

#include <span>
#include <vector>

#include "dist/lane.hpp"

namespace meshla {

/// Appends a run, or lengthens the last one if the new one continues it on both sides.
inline void append(std::vector<Run>& runs, const Run& run) {
  if (!runs.empty() && runs.back().from + runs.back().length == run.from &&
      runs.back().to + runs.back().length == run.to) {
    runs.back().length += run.length;
  } else {
    runs.push_back(run);
  }
}

/// Some of the local rows or columns of a matrix, in the order in which a message holds them.
class Selection {
 public:
  void add(Index local, Index length) {
    append(to_message_, {local, size_, length});
    append(from_message_, {size_, local, length});
    size_ += length;
  }

  Index size() const { return size_; }
  bool is_one_run() const { return to_message_.size() == 1; }
  Range first_run() const {
    return {to_message_[0].from, to_message_[0].from + to_message_[0].length};
  }
  std::span<const Run> to_message() const { return to_message_; }
  std::span<const Run> from_message() const { return from_message_; }

 private:
  std::vector<Run> to_message_;
  std::vector<Run> from_message_;
  Index size_ = 0;
};

/// The entries of a local matrix that one message carries.
template <Scalar T>
struct Parcel {
  const Selection* rows;
  const Selection* cols;
  View<T> message{};

  bool empty() const { return rows->size() == 0 || cols->size() == 0; }

  void allocate(Lane& lane) { message = lane.scratch.take<T>(rows->size(), cols->size()); }

  /// Lets the matrix itself be the message, if the entries are contiguous in it.
  bool borrow(View<const T> a) {
    if (!rows->is_one_run() || !cols->is_one_run()) return false;
    const View<const T> block = a.block(rows->first_run(), cols->first_run());
    if (block.contiguous()) message = {const_cast<T*>(block.data()), block.rows(), block.cols()};
    return block.contiguous();
  }

  void pack(Lane& lane, View<const T> a) {
    allocate(lane);
    lane.kernels<T>().copy_runs(a, rows->to_message(), cols->to_message(), message);
  }

  void unpack(Lane& lane, View<T> a) const {
    lane.kernels<T>().copy_runs(message, rows->from_message(), cols->from_message(), a);
  }
};

}  // namespace meshla

#pragma once

#include "meshla/backend.hpp"
#include "tests/support/dense.hpp"

namespace meshla::test {

/// Around an output: a stray update would leave a NaN as it was, but not this.
inline constexpr Wide output_guard{-7777, 3333};

/// A matrix in backend memory, of a scalar type or Index, with guard entries on all sides.
template <class T>
class GuardedArray {
 public:
  /// `padding` entries lie between the columns, and shift the array off its alignment.
  GuardedArray(Backend& backend, Queue& queue, const Dense& contents, Index padding,
               Wide guard = output_guard);

  View<T> view() const { return view_; }
  /// Waits for the queue. Fails the test if a guard has changed.
  Dense read() const;

 private:
  Queue* queue_;
  T guard_;
  Memory memory_;
  View<T> with_guards_;
  View<T> view_;
};

}  // namespace meshla::test

#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "meshla/backend.hpp"
#include "tests/support/guarded_array.hpp"
#include "tests/support/random.hpp"

namespace meshla::test {

/// One queue of a backend, for one scalar type, and the operands of one call on it.
template <Scalar T>
class Device {
 public:
  Device(Backend& backend, Queue& queue, Index padding)
      : backend_(backend), queue_(queue), padding_(padding) {}

  Kernels<T>* operator->() const { return &queue_.kernels<T>(); }
  SparseKernels<T>& sparse() const { return queue_.sparse_kernels<T>(); }
  Backend& backend() const { return backend_; }
  Queue& queue() const { return queue_; }

  /// Surrounded by NaN, which spoils the result if it is read.
  View<const T> input(const Dense& a) {
    return inputs_.emplace_back(backend_, queue_, a, padding_, not_a_number).view();
  }

  template <class Entry = T>
  GuardedArray<Entry> output(const Dense& a) const {
    return {backend_, queue_, a, padding_};
  }

 private:
  Backend& backend_;
  Queue& queue_;
  Index padding_;
  std::deque<GuardedArray<T>> inputs_;
};

/// What every backend must do. The parameter is a backend's name; each test runs on all variants of
/// that backend, such as SIMD targets and thread counts, so that they share its reference results.
class Conformance : public testing::TestWithParam<std::string> {
 protected:
  /// Skips the test if the backend lacks its device.
  void SetUp() override;

  /// Does nothing once the test has failed, so that one fault gives one report.
  void on_each_variant(const std::function<void(Backend&)>& check) const;

  /// Calls `check(Device<T>&)` on each variant, for the scalar type of `random`.
  template <class Check>
  void run(Random& random, const Check& check) const {
    const Index padding = random.pick<Index>({0, 0, 1, 3, 16});
    const bool priority = random.one_in(3);
    if (cases_++ % sampling_ != 0) return;
    random.type().dispatch([&]<class T> {
      on_each_variant([&](Backend& backend) {
        Device<T> device(backend, priority ? backend.priority_queue() : backend.queue(), padding);
        check(device);
      });
    });
  }

 private:
  std::vector<std::pair<std::string, std::shared_ptr<Backend>>> variants_;
  /// A slow simulation runs only one in so many of the cases.
  int sampling_ = 1;
  mutable int cases_ = 0;
};

struct Shape {
  Index rows;
  Index cols;
};

/// `count` small shapes, empty ones and those around the widths of vectors among them, then
/// `large`.
std::vector<Shape> shapes(Random& random, int count, std::vector<Shape> large);

/// Up to 70, and often empty or next to a multiple of 8.
Index awkward_size(Random& random);

/// A band, plain or as the staircase that one rank of a grid sees.
Mask any_mask(Random& random);

}  // namespace meshla::test

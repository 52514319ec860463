#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace meshla {

/// Threads of control with stacks of their own, which take turns on a few worker threads.
///
/// A fiber stays on one worker from start to end, and neighbours share a worker. It runs until it
/// calls `block` or `yield`, which it must not do in a destructor or a catch clause.
class Fibers {
 public:
  struct Options {
    /// The most fibers in one run. Only the pages that a stack touches take memory.
    int capacity = 1;
    int workers = 1;
    std::size_t stack_bytes = std::size_t{256} << 10;
    /// Unless zero, seeds a random order of turns, which exposes code that depends on the order.
    std::uint64_t shuffle = 0;
  };

  /// Throws a resource error if there is no room for the stacks.
  explicit Fibers(const Options& options);
  ~Fibers();

  /// Runs body(0), ..., body(count - 1), a fiber each, and returns when all have ended.
  ///
  /// If every fiber that has not ended is blocked, `on_deadlock` is called, while their stacks are
  /// intact. Then, or when a body throws, the other fibers are unwound from their next `block` or
  /// `yield`, and what `on_deadlock` or the body threw is thrown again here.
  void run(int count, const std::function<void(int)>& body,
           const std::function<void()>& on_deadlock);

  /// The number of the calling fiber, and of its worker.
  static int current();
  static int current_worker();

  /// Gives the other fibers a turn. A loop that only yields is not seen as a deadlock.
  void yield();

  /// Suspends the calling fiber until it is woken. It may also return without cause.
  void block();

  /// Ends the fiber's present or next `block`. What the caller wrote before is then visible to it.
  void wake(int fiber);

  template <class Condition>
  void block_until(Condition holds) {
    while (!holds()) block();
  }

 private:
  class Scheduler;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace meshla

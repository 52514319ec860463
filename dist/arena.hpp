#pragma once

#include <cstddef>
#include <stdexcept>
#include <utility>

#include "meshla/backend.hpp"

namespace meshla {

/// A stack of temporaries in memory that was agreed on beforehand, so that no rank can run out in
/// the middle of an operation and leave the others waiting.
class Arena {
 public:
  /// Gives back, when it ends, all that was taken during its life.
  class Scope {
   public:
    explicit Scope(Arena& arena) : arena_(arena), used_(arena.used_) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { arena_.used_ = used_; }

   private:
    Arena& arena_;
    std::size_t used_;
  };

  Arena() = default;
  Arena(Memory memory, std::size_t bytes) : memory_(std::move(memory)), capacity_(bytes) {}

  template <class T>
  T* take(Index count) {
    const auto bytes = static_cast<std::size_t>(round_up(count * Index{sizeof(T)}, alignment));
    if (bytes > capacity_ - used_) throw std::logic_error("meshla reserved too little workspace");
    return reinterpret_cast<T*>(memory_.get() + std::exchange(used_, used_ + bytes));
  }

  /// Contiguous, so that it can be a message.
  template <class T>
  View<T> take(Index rows, Index cols) {
    return {take<T>(rows * cols), rows, cols};
  }

  /// An arena within this one, for temporaries that end in an order of their own.
  Arena carve(Index bytes) {
    return {Memory(take<std::byte>(bytes), [](std::byte*) {}), static_cast<std::size_t>(bytes)};
  }
  void clear() { used_ = 0; }

 private:
  static constexpr Index alignment = 256;

  Memory memory_;
  std::size_t capacity_ = 0;
  std::size_t used_ = 0;
};

}  // namespace meshla

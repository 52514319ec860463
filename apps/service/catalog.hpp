#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "apps/cli/record.hpp"
#include "apps/service/limits.hpp"
#include "src/fail.hpp"
#include "src/machine.hpp"

namespace meshla::service {

/// What the ranks hold, which any thread may look up while they work. The same on every rank.
class Catalog {
 public:
  explicit Catalog(const Limits& limits) : limit_(limits.memory) {}

  void set(const std::string& name, cli::Record description, Index bytes) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entries_[name];
    held_ += bytes - entry.bytes;
    entry = {std::move(description), bytes};
  }

  void erase(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    held_ -= entries_.at(name).bytes;
    entries_.erase(name);
  }

  bool contains(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    return entries_.contains(name);
  }

  std::optional<cli::Record> describe(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? std::nullopt : std::optional(found->second.description);
  }

  std::vector<cli::Record> describe_all() const {
    const std::scoped_lock lock(mutex_);
    std::vector<cli::Record> descriptions;
    descriptions.reserve(entries_.size());
    for (const auto& entry : entries_) descriptions.push_back(entry.second.description);
    return descriptions;
  }

  Index size() const {
    const std::scoped_lock lock(mutex_);
    return std::ssize(entries_);
  }

  Index bytes_held() const { return held_; }

  double spare_bytes() const { return static_cast<double>(limit_ - held_); }

  /// Throws a resource error unless `what`, of that many bytes, fits beside all that is held.
  void require_room(std::string_view what, double bytes) const {
    if (bytes <= spare_bytes()) return;
    fail(Error::Kind::resource,
         "{} needs {} beside the {} held, and the limit is {}; DELETE a matrix, or start the "
         "service with a larger --max-memory",
         what, machine::describe_bytes(bytes), machine::describe_bytes(static_cast<double>(held_)),
         machine::describe_bytes(static_cast<double>(limit_)));
  }

  /// A matrix that it replaces counts too, since that stays until the new one has succeeded.
  void require_room_for_matrix(const std::string& name, double bytes) const {
    require_room("this matrix", bytes);
    if (size() < Limits::matrices || contains(name)) return;
    fail(Error::Kind::resource, "the limit of {} matrices is reached", Limits::matrices);
  }

 private:
  struct Entry {
    cli::Record description;
    Index bytes = 0;
  };

  Index limit_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::atomic<Index> held_ = 0;
};

}  // namespace meshla::service

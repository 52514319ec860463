#pragma once

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "apps/service/job.hpp"
#include "apps/service/semaphore.hpp"

namespace meshla::service {

/// The jobs on their way from the HTTP threads to the one thread that talks to the other ranks.
class JobQueue {
  struct Admitted {
    Task task;
    std::string name;
  };

 public:
  /// A request's place, from before its body is read until it has its outcome.
  class Place {
   public:
    Place(JobQueue& queue, std::list<Admitted>::iterator entry) : queue_(queue), entry_(entry) {}
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() {
      const std::scoped_lock lock(queue_.mutex_);
      queue_.admitted_.erase(entry_);
      if (queue_.closed_) queue_.changed_.post();
    }

   private:
    JobQueue& queue_;
    std::list<Admitted>::iterator entry_;
  };

  explicit JobQueue(Index places) : places_(places) {}

  /// Nothing if the queue is full or closed.
  std::optional<Place> admit(const Job& job) {
    const std::scoped_lock lock(mutex_);
    if (closed_ || std::ssize(admitted_) >= places_) return std::nullopt;
    return std::optional<Place>(std::in_place, *this,
                                admitted_.insert(admitted_.end(), {job.task, job.name}));
  }

  /// For a job that has a place.
  void push(Job job) {
    {
      const std::scoped_lock lock(mutex_);
      if (!abandoned_) waiting_.push_back(std::move(job));
    }
    changed_.post();
  }

  /// Sleeps until there is a job. With a solve come the others that wait for the same matrix.
  /// Empty once the queue is closed and every request that had a place is done.
  std::vector<Job> take() {
    for (;; changed_.wait_for(std::chrono::hours(1))) {
      const std::scoped_lock lock(mutex_);
      if (!waiting_.empty()) return take_batch();
      if (closed_ && admitted_.empty()) return {};
    }
  }

  /// Admits no more. A signal handler may call this.
  void close() {
    closed_ = true;
    changed_.post();
  }

  /// Nobody will take jobs any more, so their promises are broken.
  void abandon() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    abandoned_ = true;
    waiting_.clear();
  }

  bool is_closed() const { return closed_; }

  Index length() const {
    const std::scoped_lock lock(mutex_);
    return std::ssize(admitted_);
  }

  Index jobs_waiting() const {
    const std::scoped_lock lock(mutex_);
    return std::ssize(waiting_);
  }

  bool is_loading(const std::string& name) const {
    const std::scoped_lock lock(mutex_);
    return std::any_of(admitted_.begin(), admitted_.end(), [&](const Admitted& request) {
      return request.task == Task::load && request.name == name;
    });
  }

 private:
  // No solve passes a job that replaces or drops its matrix.
  std::vector<Job> take_batch() {
    const std::string name = waiting_.front().name;
    std::vector<Job> batch;
    for (auto job = waiting_.begin(); job != waiting_.end();) {
      if (job->name != name) {
        ++job;
        continue;
      }
      if (!batch.empty() && (job->task != Task::solve || batch.front().task != Task::solve)) break;
      batch.push_back(std::move(*job));
      job = waiting_.erase(job);
    }
    return batch;
  }

  Index places_;
  mutable std::mutex mutex_;
  Semaphore changed_;
  std::atomic<bool> closed_ = false;
  bool abandoned_ = false;
  std::list<Admitted> admitted_;
  std::list<Job> waiting_;
};

}  // namespace meshla::service

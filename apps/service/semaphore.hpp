#pragma once

#include <semaphore.h>

#include <chrono>
#include <ctime>

namespace meshla::service {

/// Unlike the standard one, it works between processes, and a signal handler may post it.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, /*pshared=*/1, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  void post() { sem_post(&semaphore_); }

  /// False if the time ran out, or a signal came first.
  bool wait_for(std::chrono::nanoseconds time) {
    const std::chrono::nanoseconds until =
        std::chrono::system_clock::now().time_since_epoch() + time;
    const timespec deadline{until.count() / std::nano::den, until.count() % std::nano::den};
    return sem_timedwait(&semaphore_, &deadline) == 0;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace meshla::service

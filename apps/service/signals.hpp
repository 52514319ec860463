#pragma once

#include <atomic>
#include <csignal>
#include <ctime>

#include "apps/service/job_queue.hpp"
#include "apps/service/listener.hpp"

namespace meshla::service {

/// While it lives, SIGUSR1 closes the queue, and the signals that end a program first remove the
/// socket. mpirun sends them to every rank; those other than rank 0 give no listener.
class Signals {
 public:
  Signals(const Listener* listener, JobQueue& queue) {
    listener_ = listener;
    queue_ = &queue;
    handle(SIGUSR1, finish_queue);
    for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
      // What nohup or a shell has turned off stays off.
      if (handle(number, end_now) == SIG_IGN) handle(number, SIG_IGN);
    }
  }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() {
    listener_ = nullptr;
    queue_ = nullptr;
  }

 private:
  using Handler = void (*)(int);

  static Handler handle(int number, Handler handler) {
    struct sigaction action {};
    struct sigaction before {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, &before);
    return before.sa_handler;
  }

  static void finish_queue(int /*number*/) {
    if (JobQueue* const queue = queue_) queue->close();
  }

  static void end_now(int number) {
    if (const Listener* const listener = listener_) {
      listener->remove_files();
    } else {
      // Once one rank is dead, mpirun may kill rank 0 before that has had its turn.
      const timespec head_start{0, 250'000'000};
      nanosleep(&head_start, nullptr);
    }
    handle(number, SIG_DFL);
    raise(number);
  }

  static inline std::atomic<const Listener*> listener_ = nullptr;
  static inline std::atomic<JobQueue*> queue_ = nullptr;
};

}  // namespace meshla::service

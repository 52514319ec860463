#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <new>
#include <random>
#include <thread>

#include "apps/service/semaphore.hpp"
#include "dist/communicator.hpp"
#include "src/shared_memory.hpp"

namespace meshla::service {

/// A broadcast from rank 0 for which the others sleep, where MPI would spin. Those that share
/// memory with rank 0 are woken through a semaphore. The rest look for the message at intervals
/// that grow with the time since the last one.
class Doorbell {
 public:
  /// Collective.
  Doorbell(MPI_Comm comm, bool share_memory) : comm_(Communicator::duplicate(comm)) {
    if (!share_memory || comm_.size() == 1) return;
    const std::size_t bytes = comm_.size() * sizeof(Semaphore);
    std::string name = fmt::format("/meshla-bell-{}-{:x}", getpid(), std::random_device()());
    if (comm_.rank() == 0) {
      bells_ = shared_memory::create(name, bytes);
      for (int rank = 0; bells_ && rank < comm_.size(); ++rank) new (bell(rank)) Semaphore();
    }
    comm_.broadcast(name, 0);
    if (comm_.rank() != 0) bells_ = shared_memory::open(name, bytes);
    comm_.barrier();
    if (comm_.rank() == 0) shared_memory::forget(name);
  }

  void broadcast(std::span<std::byte> message) const {
    for (int rank = 1; comm_.rank() == 0 && bells_ && rank < comm_.size(); ++rank) {
      bell(rank)->post();
    }
    Requests requests;
    comm_.start_broadcast(message, 0, requests);
    if (comm_.rank() != 0) bells_ ? sleep_until_rung(requests) : sleep_until_done(requests);
    requests.wait();
  }

 private:
  Semaphore* bell(int rank) const { return reinterpret_cast<Semaphore*>(bells_.get()) + rank; }

  void sleep_until_rung(Requests& requests) const {
    // MPI may have left some of the last job's messages to deliver.
    while (!bell(comm_.rank())->wait_for(std::chrono::milliseconds(200))) requests.test();
  }

  static void sleep_until_done(Requests& requests) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    const auto start = std::chrono::steady_clock::now();
    while (!requests.test()) {
      const Microseconds idle = std::chrono::steady_clock::now() - start;
      std::this_thread::sleep_for(std::clamp(idle / 50, Microseconds(20), Microseconds(10000)));
    }
  }

  Communicator comm_;
  Memory bells_;
};

}  // namespace meshla::service

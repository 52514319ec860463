#pragma once

#include <array>
#include <queue>

#include "meshla/sunway/model.hpp"
#include "node_kernels/sunway/emulator/log.hpp"
#include "node_kernels/sunway/emulator/trace.hpp"

namespace meshla::sunway {

/// Turns the logs of a launch into times. A CPE runs ahead until it needs another, or needs what
/// all share: that is handed out in the order of time, and then of CPE numbers.
class Replay {
 public:
  using Logs = std::array<const Log*, mesh_size>;

  /// The cycles until the last CPE returns. `trace` may be null.
  double run(const Logs& logs, const Model& model, Trace* trace);

 private:
  struct Span {
    double begin = 0;
    double end = 0;
  };

  struct Player {
    const Log* log = nullptr;
    std::int32_t next = 0;
    /// Whether the computing before the next event is already in `now`.
    bool arrived = false;
    double now = 0;
    double dma_free = 0;
    double rma_free = 0;
    /// The entries of `awaited` that earlier waits took, and those known to have been started.
    std::int32_t waited = 0;
    std::int32_t started = 0;
    CpeSet watchers = 0;
    /// By event, for transfers.
    std::vector<Span> spans;
  };

  struct Gate {
    CpeSet arrived = 0;
    double last = 0;
  };

  void advance(int cpe);
  void start_dma(int cpe, const Event& event);
  void start_rma(int cpe, const Event& event);
  void finish_issue(int cpe, Trace::Track track, const char* name, Span span);
  bool try_wait(int cpe, const Event& event);
  void enter_barrier(int cpe, Scope scope);
  void resume(int cpe, const char* idle_for, double time);

  const Model* model_ = nullptr;
  Trace* trace_ = nullptr;
  std::array<Player, mesh_size> players_;
  std::array<Gate, barrier_count> gates_;
  CpeSet runnable_ = 0;
  using Request = std::pair<double, int>;
  std::priority_queue<Request, std::vector<Request>, std::greater<>> requests_;
  double channel_free_ = 0;
  double fabric_free_ = 0;
};

}  // namespace meshla::sunway

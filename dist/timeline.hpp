#pragma once

#include <mpi.h>

#include <string>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla {

/// What one rank spent its time on, if it was asked to keep that.
class Timeline {
 public:
  enum class Task : Index { panel, broadcast, wait, look_ahead, update, swap };

  struct Event {
    Task task;
    /// The panel's first column.
    Index column;
    double start;
    double end;
  };

  /// Makes an event of its own life.
  class Span {
   public:
    Span(Timeline& timeline, Task task, Index column)
        : timeline_(timeline), event_{task, column, timeline.now(), 0} {}
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span() {
      event_.end = timeline_.now();
      std::vector<Event>& events = timeline_.events_;
      if (events.size() < events.capacity()) events.push_back(event_);
    }

   private:
    Timeline& timeline_;
    Event event_;
  };

  static constexpr std::size_t most_events = std::size_t{1} << 20;

  /// Until this, nothing is kept. Ranks should call it at the same moment.
  void start(std::string path) {
    path_ = std::move(path);
    events_.reserve(most_events);
    origin_ = MPI_Wtime();
  }

  const std::string& path() const { return path_; }
  const std::vector<Event>& events() const { return events_; }

 private:
  double now() const { return path_.empty() ? 0 : MPI_Wtime() - origin_; }

  std::string path_;
  std::vector<Event> events_;
  double origin_ = 0;
};

}  // namespace meshla

#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "dist/communicator.hpp"
#include "dist/lane.hpp"
#include "dist/shared_ring.hpp"
#include "dist/timeline.hpp"
#include "meshla/axis.hpp"
#include "meshla/grid.hpp"

namespace meshla {

class Outboxes;

/// What the copies of a Grid share.
class GridState {
 public:
  GridState(MPI_Comm comm, const GridOptions& options);
  ~GridState();

  GridShape shape() const { return shape_; }
  int threads() const { return threads_; }
  Backend& backend() const { return *backend_; }
  const Tuning& tuning() const { return tuning_; }
  const std::string& config() const { return config_; }

  const Communicator& all() const { return all_; }
  const Communicator& node() const { return node_; }
  /// The ranks among which an axis over `over` is dealt out, ranked as its processes.
  const Communicator& along(Over over) const;
  Axis::Seat seat(Over over) const { return {over, along(over).size(), along(over).rank()}; }

  Lane& lane() { return *lane_; }
  /// The same as `lane()` unless the backend works in the background.
  Lane& priority_lane() { return priority_lane_ ? *priority_lane_ : *lane_; }

  /// The most elements in one temporary of an operation that works piece by piece. Each lane always
  /// has room for `standing_pieces` of them, in any scalar type.
  Index piece_size() const {
    return std::max(tuning_.window, tuning_.widest_panel) * tuning_.widest_panel;
  }
  static constexpr Index standing_pieces = 8;

  /// Makes room for `bytes` more than that in each lane, on all ranks or none. `bytes` is the same
  /// on every rank, and no temporaries are out.
  void reserve(Index bytes);

  /// The ring along `over` with slots of at least `bytes`, if the tuning and the machine allow one.
  /// Collective, and an earlier ring must be out of use.
  SharedRing* shared_ring(Over over, Index bytes);
  /// Likewise, the node's outboxes.
  Outboxes* outboxes(Index bytes);

  void all_or_none(const std::function<void()>& step) const { all_.all_or_none(step); }
  void report_progress(std::string_view task, double fraction) const;
  Timeline& timeline() { return timeline_; }

 private:
  Communicator all_;
  GridShape shape_;
  Communicator node_;
  Communicator over_rows_;
  Communicator over_cols_;
  Communicator alone_;
  int threads_;
  std::function<void(std::string_view, double)> progress_;
  std::shared_ptr<Backend> backend_;
  std::string config_;
  Tuning tuning_;
  std::unique_ptr<Lane> lane_;
  std::unique_ptr<Lane> priority_lane_;
  Timeline timeline_;
  Index reserved_ = -1;
  /// For each direction. Nothing until one is asked for, and null if there can be none.
  std::array<std::optional<std::unique_ptr<SharedRing>>, 2> rings_;
  std::optional<std::unique_ptr<Outboxes>> outboxes_;
};

}  // namespace meshla

#pragma once

#include <optional>

#include "dist/krylov/cycle.hpp"
#include "meshla/solver.hpp"

namespace meshla {

/// Judges one sample by residuals that were computed afresh, and sets the goal of its next cycle.
/// No recurrence is ever taken at its word.
class Referee {
 public:
  struct Limits {
    /// For the relative residual, and for the componentwise backward error if that counts.
    double tolerance;
    std::optional<double> componentwise;
    Index iterations;
    double epsilon;
  };

  /// Without a report, there is nothing to do for this sample.
  Referee(const Limits& limits, Report* report);

  bool active() const { return active_; }
  bool needs_componentwise(double relative_residual) const {
    return active_ && limits_.componentwise && relative_residual <= limits_.tolerance;
  }

  /// May end the sample's work, with its status in the report.
  void judge(double relative_residual, std::optional<double> componentwise);

  /// For a cycle on the residual that was last judged, scaled to have this norm.
  Cycle::Sample start_cycle(double scaled_norm);
  void end_cycle(const Cycle::Sample& sample);
  /// The share of the digits that are won so far.
  double progress(const Cycle::Sample& sample) const;

 private:
  void end(Status status, std::string message = {});

  Limits limits_;
  Report* report_;
  bool active_;
  /// For the relative residual. It falls below the tolerance while the backward error is too large.
  double goal_;
  /// What a cycle's estimates are multiplied by to give relative residuals.
  double to_relative_ = 0;
  double best_residual_ = std::numeric_limits<double>::infinity();
  double best_componentwise_ = std::numeric_limits<double>::infinity();
  int idle_cycles_ = 0;
  std::string_view breakdown_;
};

}  // namespace meshla

#include "dist/krylov/referee.hpp"

#include <fmt/format.h>

#include <cmath>

namespace meshla {
namespace {

constexpr int most_idle_cycles = 3;

/// Lowers `best` if `value` is noticeably below it.
bool improves(double value, double& best) {
  if (!(value < 0.999 * best)) return false;
  best = value;
  return true;
}

}  // namespace

Referee::Referee(const Limits& limits, Report* report)
    : limits_(limits), report_(report), active_(report != nullptr), goal_(limits.tolerance) {
  if (active_) report_->iterations = 0;
}

void Referee::end(Status status, std::string message) {
  active_ = false;
  report_->status = status;
  report_->message = std::move(message);
}

void Referee::judge(double relative_residual, std::optional<double> componentwise) {
  if (!active_) return;
  const Index iterations = *report_->iterations;
  if (report_->history.empty()) report_->history.push_back(relative_residual);
  report_->relative_residual = relative_residual;
  const bool small = relative_residual <= limits_.tolerance;
  if (small && (!componentwise || *componentwise <= *limits_.componentwise)) return end(Status::ok);

  bool improved = improves(relative_residual, best_residual_);
  if (componentwise && improves(*componentwise, best_componentwise_)) improved = true;
  idle_cycles_ = improved ? 0 : idle_cycles_ + 1;

  const auto shortfall = [&] {
    return small ? fmt::format("the componentwise backward error is {:.1e}, above {:.1e}",
                               *componentwise, *limits_.componentwise)
                 : fmt::format("the relative residual is {:.1e}, above {:.1e}", relative_residual,
                               limits_.tolerance);
  };
  if (!std::isfinite(relative_residual) && breakdown_.empty())
    breakdown_ = "the residual overflows";
  if (!improved && !breakdown_.empty()) {
    return end(Status::breakdown, fmt::format("in iteration {}, {}", iterations + 1, breakdown_));
  }
  if (iterations >= limits_.iterations) {
    return end(Status::not_converged,
               fmt::format("at the limit of {} iterations, {}", iterations, shortfall()));
  }
  if (idle_cycles_ == most_idle_cycles) {
    return end(Status::not_converged,
               fmt::format("it stagnates after {} iterations: {}", iterations, shortfall()));
  }
  if (small) {
    goal_ = std::min(goal_, relative_residual) * (*limits_.componentwise / *componentwise) / 4;
  }
}

Cycle::Sample Referee::start_cycle(double scaled_norm) {
  if (!active_) return {};
  const double residual = *report_->relative_residual;
  to_relative_ = residual / scaled_norm;
  // A cycle that follows a near miss should be long enough to matter.
  const double reduction = std::clamp(goal_ / residual, limits_.epsilon, 0.9);
  return {true, reduction * scaled_norm, limits_.iterations - *report_->iterations};
}

void Referee::end_cycle(const Cycle::Sample& sample) {
  if (!active_) return;
  *report_->iterations += std::ssize(sample.estimates);
  for (const double estimate : sample.estimates)
    report_->history.push_back(estimate * to_relative_);
  breakdown_ = sample.breakdown;
}

double Referee::progress(const Cycle::Sample& sample) const {
  if (!sample.running || sample.estimates.empty()) return 1;
  return std::clamp(std::log(sample.estimates.back() * to_relative_) / std::log(goal_), 0.0, 1.0);
}

}  // namespace meshla

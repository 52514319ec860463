#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla {

/// Says which samples still run in one cycle of a Krylov method, which is the work between two
/// residuals that are computed afresh. It holds the same on every rank.
class Cycle {
 public:
  struct Sample {
    bool running = false;
    /// For the norm of the residual that the method works on.
    double goal = 0;
    Index iterations_left = 0;
    /// That norm after each iteration.
    std::vector<double> estimates{};
    /// Why the recurrence cannot go on, if so.
    std::string_view breakdown{};
  };

  /// `tick` is called now and then while it runs.
  Cycle(std::vector<Sample> samples, std::function<void(const Cycle&)> tick)
      : samples_(std::move(samples)), tick_(std::move(tick)) {}

  const Sample& operator[](Index s) const { return samples_[s]; }
  bool running(Index s) const { return samples_[s].running; }

  /// Asked once before each iteration.
  bool goes_on() {
    if (++asked_ % 8 == 0) tick_(*this);
    return std::any_of(samples_.begin(), samples_.end(), [](const Sample& s) { return s.running; });
  }

  /// Ends an iteration of a running sample, whose residual started the cycle with a norm near 1.
  void record(Index s, double estimate) {
    Sample& sample = samples_[s];
    if (!(estimate < divergent)) return break_down(s, "the residual grows without bound");
    sample.estimates.push_back(estimate);
    sample.running = estimate > sample.goal && --sample.iterations_left > 0;
  }

  void break_down(Index s, std::string_view cause) {
    samples_[s].running = false;
    samples_[s].breakdown = cause;
  }

 private:
  static constexpr double divergent = 1e12;

  std::vector<Sample> samples_;
  std::function<void(const Cycle&)> tick_;
  Index asked_ = 0;
};

}  // namespace meshla

#pragma once

#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "apps/cli/context.hpp"

namespace meshla::bench {

/// Sums up how many times as fast as its peer meshla was on several problems.
class Ratios {
 public:
  /// A problem without a peer has no ratio.
  void add(const std::string& label, std::optional<double> ratio, bool passed) {
    passed_ &= passed;
    if (!ratio) return;
    sum_of_logs_ += std::log(*ratio);
    if (cases_++ > 0 && *ratio >= worst_) return;
    worst_ = *ratio;
    worst_case_ = label;
  }

  bool passed() const { return passed_; }

  /// Prints nothing for a single ratio.
  void print(cli::Context& context, const std::string& name) const {
    if (cases_ < 2) return;
    const double mean = std::exp(sum_of_logs_ / static_cast<double>(cases_));
    context.print(cli::Record()
                      .add("summary", name)
                      .add("cases", cases_)
                      .add("geometric_mean", mean)
                      .add("worst_ratio", worst_)
                      .add("worst_case", worst_case_)
                      .add("passed", passed_));
    context.print(fmt::format("{}: geometric mean {:.2f}x over {} cases, worst {:.2f}x ({}){}",
                              name, mean, cases_, worst_, worst_case_, passed_ ? "" : "  FAILED"));
  }

 private:
  Index cases_ = 0;
  double sum_of_logs_ = 0;
  double worst_ = 0;
  std::string worst_case_;
  bool passed_ = true;
};

}  // namespace meshla::bench

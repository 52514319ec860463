#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "apps/cli/context.hpp"

namespace meshla::bench {

/// How one problem came out.
struct Standing {
  std::string label;
  bool passed = true;
  /// How many times as fast as `peer` meshla was, if it had one.
  std::optional<double> ratio{};
  std::string peer{};
  /// Whether meshla did more than the peer: checks, files or HTTP.
  bool does_more = false;
};

/// Sums up several problems.
class Ratios {
 public:
  void add(const Standing& standing) {
    if (!standing.passed) failed_.push_back(standing.label);
    if (!standing.ratio) return;
    const auto is_worse = [](const Standing& a, const Standing& b) { return a.ratio < b.ratio; };
    ranked_.insert(std::upper_bound(ranked_.begin(), ranked_.end(), standing, is_worse), standing);
  }

  bool passed() const { return failed_.empty(); }

  /// Prints nothing for a single ratio.
  void print(cli::Context& context, const std::string& name) const {
    if (ranked_.size() < 2) return;
    context.print(to_record(name));
    context.print(to_line(name));
  }

  /// Lists every ratio too, worst first.
  void print_ranking(cli::Context& context, const std::string& name) const {
    if (ranked_.empty() && passed()) return;
    context.print(fmt::format("{}, worst first:", name));
    std::vector<cli::Record> ranking;
    for (const Standing& standing : ranked_) {
      ranking.emplace_back().add("case", standing.label).add("peer", standing.peer);
      ranking.back().add("ratio", *standing.ratio);
      context.print(
          fmt::format("{:>8.3f}x  {:<72} {}", *standing.ratio, standing.label, standing.peer));
    }
    for (const std::string& label : failed_) context.print("FAILED: " + label);
    if (!ranked_.empty()) context.print(to_line(name));
    context.print("");
    context.print(to_record(name).add("failed", failed_).add("ratios", std::move(ranking)));
  }

 private:
  double geometric_mean() const {
    double sum_of_logs = 0;
    for (const Standing& standing : ranked_) sum_of_logs += std::log(*standing.ratio);
    return std::exp(sum_of_logs / static_cast<double>(ranked_.size()));
  }

  cli::Record to_record(const std::string& name) const {
    cli::Record record;
    record.add("summary", name).add("cases", Index{std::ssize(ranked_)});
    if (!ranked_.empty()) {
      record.add("geometric_mean", geometric_mean()).add("worst_ratio", *ranked_.front().ratio);
      record.add("worst_case", ranked_.front().label);
    }
    return record.add("passed", passed());
  }

  std::string to_line(const std::string& name) const {
    return fmt::format("{}: geometric mean {:.2f}x over {} cases, worst {:.2f}x ({}){}", name,
                       geometric_mean(), ranked_.size(), *ranked_.front().ratio,
                       ranked_.front().label, passed() ? "" : "  FAILED");
  }

  /// Worst first.
  std::vector<Standing> ranked_;
  std::vector<std::string> failed_;
};

}  // namespace meshla::bench

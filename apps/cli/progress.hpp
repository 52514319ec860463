#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace meshla::cli {

/// A line that rewrites itself on the terminal where the user sees standard error. It appears once
/// work has gone on for `silent_time` without other output, and never if there is no such terminal.
class ProgressLine {
 public:
  explicit ProgressLine(std::chrono::milliseconds silent_time = std::chrono::seconds(2));
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  bool has_terminal() const;
  void set(std::string_view task, std::optional<double> fraction);
  /// Makes way for other output, until the next `set`.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  void draw_until_stopped(const std::stop_token& stop);
  void draw(Clock::time_point now);
  std::string describe(Clock::time_point now) const;
  void replace_line(const std::string& text);

  std::chrono::milliseconds silent_time_;
  int terminal_;
  std::mutex mutex_;
  std::string task_;
  std::optional<double> fraction_;
  Clock::time_point busy_since_;
  Clock::time_point task_since_;
  double first_fraction_ = 0;
  Clock::time_point fraction_at_;
  bool visible_ = false;
  std::jthread painter_;
};

}  // namespace meshla::cli

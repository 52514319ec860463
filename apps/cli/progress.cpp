#include "apps/cli/progress.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>

namespace meshla::cli {
namespace {

constexpr std::chrono::milliseconds frame_time{250};
constexpr int no_terminal = -1;

// Under Open MPI's mpirun a rank's stderr is always a pipe and its stdout always a pseudo-terminal,
// wherever mpirun sends them, so only mpirun's own stderr tells the truth. Drawing on that directly
// also keeps the line out of any copy that mpirun makes of the ranks' output.
std::string path_of_visible_stderr() {
  struct stat own {};
  const bool forwarded = std::getenv("OMPI_COMM_WORLD_RANK") != nullptr &&
                         fstat(STDERR_FILENO, &own) == 0 && S_ISFIFO(own.st_mode);
  return fmt::format("/proc/{}/fd/2", forwarded ? getppid() : getpid());
}

int open_terminal() {
  const char* const kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view(kind) == "dumb") return no_terminal;
  const std::string path = path_of_visible_stderr();
  struct stat target {};
  if (stat(path.c_str(), &target) != 0 || !S_ISCHR(target.st_mode)) return no_terminal;
  const int file = open(path.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0 || isatty(file) != 0) return file;
  close(file);
  return no_terminal;
}

// A line that wraps could not be rewritten.
std::size_t usable_width(int terminal) {
  winsize size{};
  ioctl(terminal, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col - 1U : 79U;
}

}  // namespace

ProgressLine::ProgressLine(std::chrono::milliseconds silent_time)
    : silent_time_(silent_time), terminal_(open_terminal()) {
  if (terminal_ == no_terminal) return;
  painter_ = std::jthread([this](const std::stop_token& stop) { draw_until_stopped(stop); });
}

ProgressLine::~ProgressLine() {
  if (terminal_ == no_terminal) return;
  painter_.request_stop();
  painter_.join();
  clear();
  close(terminal_);
}

bool ProgressLine::has_terminal() const { return terminal_ != no_terminal; }

void ProgressLine::set(std::string_view task, std::optional<double> fraction) {
  if (terminal_ == no_terminal) return;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (task_.empty()) busy_since_ = now;
  if (task != task_ || fraction < fraction_) {
    task_since_ = now;
    first_fraction_ = fraction.value_or(0);
  }
  task_ = task;
  fraction_ = fraction;
  fraction_at_ = now;
  if (!visible_) draw(now);
}

void ProgressLine::clear() {
  const std::scoped_lock lock(mutex_);
  task_.clear();
  if (visible_) replace_line("");
}

void ProgressLine::draw_until_stopped(const std::stop_token& stop) {
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  while (!sleeper.wait_for(lock, stop, frame_time, [&] { return stop.stop_requested(); })) {
    draw(Clock::now());
  }
}

void ProgressLine::draw(Clock::time_point now) {
  if (!task_.empty() && now - busy_since_ >= silent_time_) replace_line(describe(now));
}

std::string ProgressLine::describe(Clock::time_point now) const {
  using Seconds = std::chrono::duration<double>;
  std::string text = fmt::format("[{:.0f} s] {}", Seconds(now - busy_since_).count(), task_);
  if (!fraction_) return text;
  text += fmt::format(": {:.0f}%", 100 * *fraction_);
  if (*fraction_ > first_fraction_ && *fraction_ < 1) {
    const double pace =
        Seconds(fraction_at_ - task_since_).count() / (*fraction_ - first_fraction_);
    text += fmt::format(", about {:.0f} s left", pace * (1 - *fraction_));
  }
  return text;
}

void ProgressLine::replace_line(const std::string& text) {
  const std::string frame = fmt::format("\r{}\x1b[K", text.substr(0, usable_width(terminal_)));
  // A terminal that is stopped or gone misses frames, and holds up no work.
  if (write(terminal_, frame.data(), frame.size()) > 0) visible_ = !text.empty();
}

}  // namespace meshla::cli

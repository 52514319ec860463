#include "apps/cli/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "dist/sleeping_barrier.hpp"

namespace meshla::cli {
namespace {

// The bytes of the character at the start of `text`, or 0 if it is a control or is not UTF-8.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (byte(0) < 0xc2 || length > std::min<std::size_t>(4, text.size())) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if (std::countl_one(byte(i)) != 1) return 0;
  }
  const bool c1_control = byte(0) == 0xc2 && byte(1) < 0xa0;
  return c1_control ? 0 : length;
}

}  // namespace

bool all_ranks_failed(MPI_Comm comm) {
  return sleep_until_all_arrive(comm, std::chrono::seconds(2));
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

Context::Context(MPI_Comm comm, CommonFlags flags) : comm_(comm), flags_(std::move(flags)) {
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &ranks_);
  // A log would break into the progress line, and tells more.
  if (rank_ == 0 && !flags_.quiet && !flags_.verbose) progress_.emplace();
}

GridOptions Context::grid_options(Index m, Index n) {
  return {
      .shape = flags_.grid.value_or(GridShape::for_matrix(ranks_, m, n)),
      .backend = flags_.backend,
      .threads = static_cast<int>(flags_.threads),
      .config = flags_.config,
      .progress = [this](std::string_view task, double fraction) { show_progress(task, fraction); },
  };
}

void Context::print(const Record& record) {
  if (flags_.json) write(stdout, record.to_json());
}

void Context::print(std::string_view line) {
  if (!flags_.json) write(stdout, printable(line));
}

void Context::note(std::string_view message) {
  if (!flags_.quiet) write(stderr, "meshla: " + printable(message));
}

void Context::warn(std::string_view message) { note(fmt::format("warning: {}", message)); }

void Context::print_error(std::string_view message) {
  write(stderr, "meshla: error: " + printable(message));
}

void Context::show_progress(std::string_view task, std::optional<double> fraction) {
  if (progress_) progress_->set(printable(task), fraction);
}

void Context::write(std::FILE* stream, const std::string& line) {
  if (rank_ != 0) return;
  if (progress_) progress_->clear();
  std::fputs((line + '\n').c_str(), stream);
  std::fflush(stream);
}

}  // namespace meshla::cli

#pragma once

#include <mpi.h>

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "apps/cli/progress.hpp"
#include "apps/cli/record.hpp"
#include "meshla/matrix.hpp"

namespace meshla::cli {

/// The flags that every command takes. Zero or empty asks for the library's default.
struct CommonFlags {
  std::string backend{};
  std::optional<GridShape> grid{};
  Index block = 0;
  Index threads = 0;
  std::string config{};
  bool json = false;
  bool verbose = false;
  bool quiet = false;
};

/// What a command runs in: the ranks, the common flags, and the output, which only rank 0 writes.
class Context {
 public:
  Context(MPI_Comm comm, CommonFlags flags);

  MPI_Comm comm() const { return comm_; }
  int ranks() const { return ranks_; }
  const CommonFlags& flags() const { return flags_; }

  /// What the flags ask for, with the shape that suits an m x n matrix unless they name one.
  GridOptions grid_options(Index m, Index n);
  Grid make_grid(Index m, Index n) { return Grid(comm_, grid_options(m, n)); }
  Layout layout() const { return {flags_.block, flags_.block}; }

  /// A result. Give both forms: the record is printed with --json, and the line without. Control
  /// characters in a line, newlines included, are shown as escapes.
  void print(const Record& record);
  void print(std::string_view line);

  /// A line on standard error. --quiet drops notes and warnings.
  void note(std::string_view message);
  void warn(std::string_view message);
  void print_error(std::string_view message);

  /// Says what a long run is doing now, on a terminal.
  void show_progress(std::string_view task, std::optional<double> fraction = {});
  bool shows_progress() const { return progress_ && progress_->has_terminal(); }

  /// A line as it is, whatever the flags.
  void write(std::FILE* stream, const std::string& line);

 private:
  MPI_Comm comm_;
  int rank_ = 0;
  int ranks_ = 1;
  CommonFlags flags_;
  std::optional<ProgressLine> progress_;
};

/// Whether all ranks of `comm` call this within seconds, as they do after an error that they agreed
/// on. If not, the others are waiting for this rank, and only an abort can end the job.
bool all_ranks_failed(MPI_Comm comm);

/// `text` with control characters and invalid UTF-8 as \xNN, so that it cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace meshla::cli

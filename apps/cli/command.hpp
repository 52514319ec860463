#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/cli/context.hpp"
#include "apps/cli/flags.hpp"

namespace meshla::cli {

enum class ExitCode { ok = 0, numerical = 1, input = 2, resource = 3 };

/// A subcommand of `meshla`. To add one, list its maker in commands.cpp.
class Command {
 public:
  virtual ~Command() = default;

  virtual std::string name() const = 0;
  /// One line, for --help.
  virtual std::string summary() const = 0;
  /// The arguments beyond the common flags.
  virtual void declare(Flags& flags) = 0;

  /// Runs on every rank. An Error must be thrown on all of them, and becomes one message and the
  /// exit code of its kind. Any other exception aborts the job.
  virtual ExitCode run(Context& context) = 0;
};

/// Each program defines this. A program with one command is that command, and has its name.
std::vector<std::unique_ptr<Command>> make_commands();

}  // namespace meshla::cli

#pragma once

#include <iosfwd>
#include <string>
#include <vector>

// Runs programs as a user would. For tests without RANKS: an MPI rank cannot start mpirun.
namespace meshla::test {

struct Launch {
  /// 0 starts the program by itself, without mpirun.
  int ranks = 0;
  /// Each as "NAME=value".
  std::vector<std::string> environment{};
  /// After this the program is stopped, and the test fails.
  int timeout_seconds = 120;
};

struct Outcome {
  /// 128 plus the signal's number, if a signal ended the program.
  int exit_code = 0;
  std::string out;
  std::string err;
};

/// All of it, for the message of a failed check.
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// `command` is a program and its arguments, which no shell sees.
Outcome run_program(const std::vector<std::string>& command, const Launch& launch = {});

/// The path of this build's `meshla` program. Name its target under DEPENDS.
std::string meshla_program();

Outcome run_meshla(std::vector<std::string> arguments, const Launch& launch = {});

}  // namespace meshla::test

#pragma once

#include <string>

#include "apps/cli/context.hpp"

namespace meshla::hpl {

/// The job to write an input for. What is zero or empty is taken from the job at hand.
struct Target {
  Index nodes = 0;
  Index ranks = 0;
  /// Of each node.
  Index gflops = 0;
  /// Of each node, such as "256G".
  std::string memory{};
  /// Such as "30m". Default: as long as a matrix that fills the memory takes.
  std::string time{};

  friend bool operator==(const Target&, const Target&) = default;
};

/// Writes an HPL.dat to `path`, which must be new, or to standard output if that is empty.
void suggest(cli::Context& context, const Target& target, const std::string& path);

}  // namespace meshla::hpl

#pragma once

#include <memory>
#include <span>
#include <string>

#include "apps/cli/command.hpp"

namespace meshla::cli {

/// What the user asked for: a command to run, or else a text to print, such as the help.
struct Request {
  Command* command = nullptr;
  CommonFlags flags;
  std::string text;
};

/// Sets the variables of the chosen command. Throws an input error for bad usage.
Request parse_command_line(std::span<const std::string> arguments,
                           std::span<const std::unique_ptr<Command>> commands);

}  // namespace meshla::cli

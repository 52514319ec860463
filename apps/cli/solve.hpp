#pragma once

#include "apps/cli/command.hpp"

namespace meshla::cli {

std::unique_ptr<Command> make_solve_command();

}  // namespace meshla::cli

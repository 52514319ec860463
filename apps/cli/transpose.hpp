#pragma once

#include "apps/cli/command.hpp"

namespace meshla::cli {

std::unique_ptr<Command> make_transpose_command();

}  // namespace meshla::cli

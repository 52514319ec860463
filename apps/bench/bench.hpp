#pragma once

#include "apps/cli/command.hpp"

namespace meshla::bench {

std::unique_ptr<cli::Command> make_command();

}  // namespace meshla::bench

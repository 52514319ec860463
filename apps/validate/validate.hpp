#pragma once

#include "apps/cli/command.hpp"

namespace meshla::validate {

std::unique_ptr<cli::Command> make_command();

}  // namespace meshla::validate

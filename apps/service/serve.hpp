#pragma once

#include "apps/cli/command.hpp"

namespace meshla::service {

std::unique_ptr<cli::Command> make_command();

}  // namespace meshla::service

#pragma once

#include <string>

#include "apps/cli/command.hpp"

namespace meshla::hpl {

/// Runs all the tests of the HPL.dat at `path`, once it is known that each fits the job's ranks and
/// memory. Only rank 0 needs to see the file.
cli::ExitCode run_file(cli::Context& context, const std::string& path, bool mixed_precision);

}  // namespace meshla::hpl

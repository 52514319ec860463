#include "apps/bench/bench.hpp"
#include "apps/cli/command.hpp"
#include "apps/cli/info.hpp"
#include "apps/cli/solve.hpp"
#include "apps/cli/transpose.hpp"
#include "apps/service/serve.hpp"
#include "apps/validate/validate.hpp"

namespace meshla::cli {

std::vector<std::unique_ptr<Command>> make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(make_solve_command());
  commands.push_back(validate::make_command());
  commands.push_back(make_transpose_command());
  commands.push_back(bench::make_command());
  commands.push_back(service::make_command());
  commands.push_back(make_info_command());
  return commands;
}

}  // namespace meshla::cli

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "apps/cli/command_line.hpp"
#include "meshla/profile.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla::cli {
namespace {

ExitCode exit_code(Error::Kind kind) {
  if (kind == Error::Kind::numerical) return ExitCode::numerical;
  return kind == Error::Kind::input ? ExitCode::input : ExitCode::resource;
}

void report_failure(MPI_Comm comm, bool json, const std::string& message) {
  Context context(comm, {.json = json, .quiet = true});
  context.print(Record().add("status", "error").add("message", message));
  if (!json) context.print_error(message);
}

// The other ranks know nothing of this failure, and may be waiting for this one.
ExitCode abort_job(bool json, const std::string& message, ExitCode code = ExitCode::resource) {
  report_failure(MPI_COMM_SELF, json, message);
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(code));
  return code;
}

void show_usage(Context& context) {
  for (int rank = 0; const Usage& usage : usage_by_rank(context.comm())) {
    context.note(fmt::format(
        "rank {} sent {} bytes in {} messages, received {} bytes in {}, and held at most {} bytes",
        rank++, usage.bytes_sent, usage.messages_sent, usage.bytes_received,
        usage.messages_received, usage.peak_bytes));
  }
}

ExitCode run(std::span<const std::string> arguments) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto commands = make_commands();
  const Request request = parse_command_line(arguments, commands);
  if (request.command == nullptr) {
    if (rank == 0) std::puts(request.text.c_str());
    return ExitCode::ok;
  }

  if (request.flags.verbose && rank == 0) logger().set_level(spdlog::level::debug);
  if (request.flags.quiet) logger().set_level(spdlog::level::off);
  Context context(MPI_COMM_WORLD, request.flags);
  const ExitCode code = request.command->run(context);
  if (request.flags.verbose) show_usage(context);
  if (std::ferror(stdout) == 0) return code;
  context.print_error("cannot write to standard output");
  return ExitCode::resource;
}

ExitCode run_and_report(std::span<const std::string> arguments) {
  // Looked for by hand, since it must hold for a command line that does not parse.
  const bool json = std::find(arguments.begin(), arguments.end(), "--json") != arguments.end();
  try {
    return run(arguments);
  } catch (const Error& error) {
    const ExitCode code = exit_code(error.kind());
    if (!all_ranks_failed(MPI_COMM_WORLD)) return abort_job(json, error.what(), code);
    report_failure(MPI_COMM_WORLD, json, error.what());
    return code;
  } catch (const std::bad_alloc&) {
    return abort_job(json, "out of memory");
  } catch (const std::exception& error) {
    return abort_job(json, fmt::format("internal error: {}", error.what()));
  }
}

}  // namespace
}  // namespace meshla::cli

int main(int argc, char** argv) {
  // Without mpirun, Open MPI would start a daemon that only MPI_Comm_spawn has a use for.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", /*overwrite=*/0);
  // Its default tree has the same ranks pass on every broadcast, whichever the root. This one
  // turns.
  setenv("OMPI_MCA_coll_libnbc_ibcast_algorithm", "knomial", /*overwrite=*/0);
  setenv("OMPI_MCA_coll_libnbc_ibcast_knomial_radix", "2", /*overwrite=*/0);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const auto code = meshla::cli::run_and_report(std::vector<std::string>(argv + 1, argv + argc));
  MPI_Finalize();
  return static_cast<int>(code);
}

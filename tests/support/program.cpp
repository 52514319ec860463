#include "tests/support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "tests/support/files.hpp"

namespace meshla::test {
namespace {

constexpr int exit_code_of_timeout = 124;

std::vector<std::string> full_command(const std::vector<std::string>& command,
                                      const Launch& launch) {
  const std::string seconds = std::to_string(launch.timeout_seconds * MESHLA_TEST_TIME_FACTOR);
  std::vector<std::string> words{"timeout", "--kill-after=5", seconds, "env"};
  words.emplace_back("MPIEXEC=" MESHLA_MPIEXEC);
  words.insert(words.end(), launch.environment.begin(), launch.environment.end());
  if (launch.ranks > 0) {
    words.insert(words.end(), {MESHLA_MPIRUN, "-n", std::to_string(launch.ranks)});
  }
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

int spawn_and_wait(std::vector<std::string> words, const std::string& out, const std::string& err) {
  std::vector<char*> argv(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &streams, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);

  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw std::system_error(errno, std::generic_category());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit code " << outcome.exit_code << "\n--- standard output\n"
                << outcome.out << "--- standard error\n"
                << outcome.err;
}

Outcome run_program(const std::vector<std::string>& command, const Launch& launch) {
  const TempDir streams;
  const std::string out = streams.file("out");
  const std::string err = streams.file("err");
  const int exit_code = spawn_and_wait(full_command(command, launch), out, err);
  Outcome outcome{exit_code, read_file(out), read_file(err)};
  EXPECT_NE(exit_code, exit_code_of_timeout)
      << testing::PrintToString(command) << " ran out of time: " << outcome;
  return outcome;
}

std::string meshla_program() { return MESHLA_PROGRAM; }

Outcome run_meshla(std::vector<std::string> arguments, const Launch& launch) {
  arguments.insert(arguments.begin(), meshla_program());
  return run_program(arguments, launch);
}

}  // namespace meshla::test

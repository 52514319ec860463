#pragma once

#include <csignal>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/apps/service/client.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {

/// Throws if `condition` does not come to hold within a minute.
inline void wait_until(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    require(tries < 12000, "what the test waits for does not happen");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// Without mpirun too, Open MPI need not probe for networks.
inline Launch quick_launch(int ranks = 0) { return {ranks, {"OMPI_MCA_pml=ob1"}}; }

/// The real `meshla serve`, which is stopped at the end. Without ranks it runs without mpirun.
class RunningService {
 public:
  explicit RunningService(const std::vector<std::string>& flags, int ranks = 0) {
    const std::string out = dir_.write("out", "");
    std::vector<std::string> command{
        "sh", "-c", R"(exec "$@" >> "$0")", out, meshla_program(), "serve", "--json"};
    command.insert(command.end(), flags.begin(), flags.end());
    outcome_ = std::async(std::launch::async,
                          [command, ranks] { return run_program(command, quick_launch(ranks)); });
    wait_until([&] { return read_file(out).ends_with('\n') || has_ended(); });
    const nlohmann::json started = nlohmann::json::parse(read_file(out));
    require(started.at("status") == "listening", "{}", started.dump());
    address_ = started.at("address");
    pid_ = started.at("pid");
    if (ranks == 0) return;
    std::string skipped;
    std::ifstream(fmt::format("/proc/{}/stat", pid_)) >> skipped >> skipped >> skipped >> pid_;
  }
  RunningService(const RunningService&) = delete;
  RunningService& operator=(const RunningService&) = delete;
  ~RunningService() {
    if (!has_ended()) signal(SIGUSR1);
  }

  const std::string& address() const { return address_; }

  /// Goes to what the user started, which may be mpirun.
  void signal(int number) const { ::kill(pid_, number); }
  const Outcome& wait() const { return outcome_.get(); }

  /// On a connection of its own.
  Reply request(std::string_view line, std::string_view body = "",
                std::string_view headers = "") const {
    return Client(address_).request(line, body, headers);
  }

  double metric(const std::string& name) const {
    const std::string text = request("GET /metrics").body;
    const std::string key = "\nmeshla_" + name + " ";
    return std::stod(text.substr(text.find(key)).substr(key.size()));
  }

  void wait_for_queue(int length) const {
    wait_until([&] { return metric("queue_length") == length; });
  }

 private:
  bool has_ended() const {
    return outcome_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  TempDir dir_;
  std::shared_future<Outcome> outcome_;
  std::string address_;
  pid_t pid_ = 0;
};

}  // namespace meshla::test

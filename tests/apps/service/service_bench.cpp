// Measures a running service under load, and idle. `meshla bench` times single requests.
// Usage, on the node of its rank 0: service_bench SOCKET [N [throughput|memory|idle]]
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>
#include <random>

#include "tests/apps/service/client.hpp"

namespace meshla::test {
namespace {

constexpr const char* solve_line = "POST /matrices/service_bench/solve";

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Reply checked(Reply reply) {
  require(reply.code == 200, "the service answered {}: {}", reply.code, reply.body);
  return reply;
}

double number_after(std::string_view key, const std::string& json) {
  return std::stod(json.substr(json.find(fmt::format("\"{}\":", key)) + key.size() + 3));
}

std::vector<std::string> words_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istream_iterator<std::string>(file), {}};
}

/// The folders in /proc of the service's ranks.
std::vector<std::filesystem::path> find_ranks(const std::string& socket) {
  const std::string health = checked(Client(socket).request("GET /health")).body;
  const std::filesystem::path first = fmt::format("/proc/{}", number_after("pid", health));
  if (number_after("ranks", health) == 1) return {first};
  std::vector<std::filesystem::path> ranks;
  const std::string launcher = words_of(first / "stat").at(3);
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    const std::vector<std::string> stat = words_of(process.path() / "stat");
    if (stat.size() > 3 && stat[3] == launcher) ranks.push_back(process.path());
  }
  return ranks;
}

std::vector<double> cpu_seconds(const std::vector<std::filesystem::path>& ranks) {
  std::vector<double> seconds;
  for (const auto& rank : ranks) {
    seconds.push_back(0);
    for (const auto& thread : std::filesystem::directory_iterator(rank / "task")) {
      seconds.back() += 1e-9 * std::stod(words_of(thread.path() / "schedstat").at(0));
    }
  }
  return seconds;
}

void measure_idle(const std::string& socket) {
  constexpr int seconds = 5;
  const auto ranks = find_ranks(socket);
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const std::vector<double> before = cpu_seconds(ranks);
  std::this_thread::sleep_for(std::chrono::seconds(seconds));
  const std::vector<double> after = cpu_seconds(ranks);
  for (std::size_t k = 0; k < ranks.size(); ++k) {
    fmt::print("idle: {} uses {:.3f}% of a core\n", ranks[k].string(),
               100 * (after[k] - before[k]) / seconds);
  }
}

// Every other request opens a connection of its own, and one in ten is bad.
void measure_memory(const std::string& socket, const std::string& b) {
  const auto ranks = find_ranks(socket);
  Client kept(socket);
  for (int done = 1; done <= 10000; ++done) {
    checked(done % 2 == 0 ? kept.request(solve_line, b) : Client(socket).request(solve_line, b));
    if (done % 10 == 0) require(kept.request(solve_line, "junk").code == 400, "junk was solved");
    if (done != 1000 && done % 5000 != 0) continue;
    fmt::print("memory: after {:5} solves, resident KiB by rank:", done);
    for (const auto& rank : ranks) {
      fmt::print(" {}", std::stol(words_of(rank / "statm").at(1)) * getpagesize() / 1024);
    }
    fmt::print("\n");
  }
}

void measure_throughput(const std::string& socket, const std::string& b) {
  constexpr double seconds = 3;
  for (const int clients : {1, 16}) {
    const double start = now();
    std::atomic<int> solves = 0;
    std::atomic<double> batches = 0;
    std::atomic<double> solving = 0;
    const auto keep_solving = [&] {
      for (Client client(socket); now() < start + seconds; ++solves) {
        const std::string report = checked(client.request(solve_line, b)).head;
        batches += 1 / number_after("batch", report);
        solving += number_after("seconds", report) / number_after("batch", report);
      }
    };
    std::vector<std::future<void>> threads(clients);
    for (auto& thread : threads) thread = std::async(std::launch::async, keep_solving);
    for (auto& thread : threads) thread.get();
    fmt::print(
        "throughput: {:2} clients, {:.0f} solves/s, in batches of {:.1f} that take {:.1f} ms\n",
        clients, solves / (now() - start), solves / batches, 1e3 * solving / batches);
  }
}

std::vector<double> random_values(long count) {
  std::mt19937_64 engine(count);
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(-0.5, 0.5)(engine); });
  return values;
}

void measure(const std::string& socket, long n, std::string_view part) {
  const std::string a = to_npy(random_values(n * n), fmt::format("{0}, {0}", n));
  const std::string b = to_npy(random_values(n), fmt::format("{},", n));
  checked(Client(socket).request("PUT /matrices/service_bench", a));
  if (part == "all" || part == "throughput") measure_throughput(socket, b);
  if (part == "all" || part == "memory") measure_memory(socket, b);
  if (part == "all" || part == "idle") measure_idle(socket);
  checked(Client(socket).request("DELETE /matrices/service_bench"));
}

}  // namespace
}  // namespace meshla::test

int main(int argc, char** argv) try {
  meshla::require(argc > 1, "usage: service_bench SOCKET [N [throughput|memory|idle]]");
  meshla::test::measure(argv[1], argc > 2 ? std::stol(argv[2]) : 2048, argc > 3 ? argv[3] : "all");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

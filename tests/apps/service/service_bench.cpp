// Measures a running service against the library; docs/service.md has the method.
// Start it as the service was started, on the same node: mpirun -np 2 service_bench SOCKET [N]
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <iterator>

#include "apps/service/doorbell.hpp"
#include "meshla/io.hpp"
#include "meshla/solver.hpp"
#include "tests/apps/service/client.hpp"

namespace meshla::test {
namespace {

constexpr const char* solve_line = "POST /matrices/service_bench/solve";

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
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

class Bench {
 public:
  Bench(std::string socket, Index n)
      : socket_(std::move(socket)),
        a_(read_matrix<double>(grid_, fmt::format("random:{}", n))),
        solver_(clone(a_)),
        b_(read_matrix<double>(grid_, fmt::format("random:{}x1", n), layout_of(a_))),
        b_file_(to_npy(gather(b_), fmt::format("{},", n))) {
    const std::string a = to_npy(gather(a_), fmt::format("{0}, {0}", n));
    const std::vector<double> x = gather(solver_.solve(b_).x.value());
    alone([&] {
      Client client(socket_);
      checked(client.request("PUT /matrices/service_bench", a));
      require(from_npy(checked(client.request(solve_line, b_file_)).body) == x,
              "the service's solution is not the library's: start both alike");
    });
  }

  void run(std::string_view part) {
    const auto wanted = [&](std::string_view name) { return part == "all" || part == name; };
    if (wanted("latency")) measure_latency();
    alone([&] {
      if (wanted("throughput")) measure_throughput(socket_, b_file_);
      if (wanted("memory")) measure_memory(socket_, b_file_);
      if (wanted("idle")) measure_idle(socket_);
      checked(Client(socket_).request("DELETE /matrices/service_bench"));
    });
  }

 private:
  // The other ranks sleep meanwhile, and leave their cores to the service.
  void alone(const std::function<void()>& work) const {
    if (grid_.rank() == 0) work();
    std::byte done{};
    doorbell_.broadcast({&done, 1});
  }

  // The two take turns, so that both meet the same state of the machine.
  void measure_latency() {
    constexpr int turns = 20;
    constexpr int solves = 20;
    std::vector<double> library;
    std::vector<double> requests;
    std::vector<double> around;
    for (int turn = 0; turn < turns; ++turn) {
      for (int k = 0; k < solves; ++k) {
        const double start = now();
        solver_.solve(b_);
        library.push_back(now() - start);
      }
      alone([&] {
        Client client(socket_);
        for (int k = 0; k < solves; ++k) {
          const double start = now();
          const Reply reply = checked(client.request(solve_line, b_file_));
          requests.push_back(now() - start);
          around.push_back(requests.back() - number_after("seconds", reply.head));
        }
      });
    }
    if (grid_.rank() != 0) return;
    fmt::print(
        "latency: library {:.3f} ms, request {:.3f} ms, difference {:.3f} ms; a request less the "
        "solve that it reports {:.3f} ms\n",
        1e3 * median(library), 1e3 * median(requests), 1e3 * (median(requests) - median(library)),
        1e3 * median(around));
  }

  std::string socket_;
  Grid grid_{MPI_COMM_WORLD};
  service::Doorbell doorbell_{MPI_COMM_WORLD, true};
  Matrix<double> a_;
  Solver<double> solver_;
  Matrix<double> b_;
  std::string b_file_;
};

}  // namespace
}  // namespace meshla::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    meshla::require(argc > 1, "usage: service_bench SOCKET [N [latency|throughput|memory|idle]]");
    meshla::test::Bench(argv[1], argc > 2 ? std::stol(argv[2]) : 2048)
        .run(argc > 3 ? argv[3] : "all");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}

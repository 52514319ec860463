#include "apps/bench/front_ends.hpp"

#include <fcntl.h>
#include <httplib.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

#include "apps/bench/workload.hpp"
#include "apps/cli/command_line.hpp"
#include "apps/service/descriptor.hpp"
#include "dist/grid_state.hpp"
#include "meshla/io.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

using Words = std::vector<std::string>;

/// A temporary folder on rank 0's node, which is removed at the end.
class Folder {
 public:
  explicit Folder(const Grid& grid) : is_owner_(grid.rank() == 0) {
    grid.all_or_none([&] {
      if (!is_owner_) return;
      std::error_code none;
      path_ = std::filesystem::temp_directory_path(none) / "meshla-bench-XXXXXX";
      service::check(!none && mkdtemp(path_.data()) != nullptr, Error::Kind::resource,
                     "make a temporary folder");
    });
    grid.state().all().broadcast(path_, 0);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    if (is_owner_) std::filesystem::remove_all(path_, ignored);
  }

  std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  bool is_owner_;
  std::string path_;
};

/// While it lives, standard output is dropped.
class Silence {
 public:
  Silence() { dup2(service::Descriptor(open("/dev/null", O_WRONLY)).get(), STDOUT_FILENO); }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() { dup2(output_.get(), STDOUT_FILENO); }

 private:
  service::Descriptor output_{dup(STDOUT_FILENO)};
};

/// Has an errand's operands in a folder, and checks its result there.
class FrontEnd : public Contender {
 public:
  FrontEnd(Errand errand, const Grid& grid, Index block)
      : errand_(std::move(errand)), folder_(grid), grid_(grid), block_(block) {
    errand_.write(a_file(), b_file());
  }

  Distribution distribution() const override { return errand_.distribution; }

  /// The result is removed, so that it cannot pass for the next one.
  double check_and_reset() override {
    const Index is_there{grid_.rank() == 0 && std::filesystem::exists(x_file())};
    if (grid_.state().all().all_reduced(Reduce::max, is_there) == 0) return INFINITY;
    const double error = errand_.check(x_file());
    if (grid_.rank() == 0) std::filesystem::remove(x_file());
    return error;
  }

 protected:
  std::string a_file() const { return folder_.file(errand_.matrix_file); }
  std::string b_file() const { return folder_.file("b.npy"); }
  std::string x_file() const { return folder_.file("x.npy"); }

  /// Runs a command of this program, with the flags that give it the grid.
  void run(Words words) const {
    words.insert(words.end(), {"--quiet", "--backend", grid_.backend().name(), "--threads",
                               std::to_string(grid_.threads()), "--grid", to_text(grid_.shape())});
    if (block_ != 0) words.insert(words.end(), {"--nb", std::to_string(block_)});
    if (!grid_.config().empty()) words.insert(words.end(), {"--config", grid_.config()});
    const auto commands = cli::make_commands();
    const cli::Request request = cli::parse_command_line(words, commands);
    cli::Context context(grid_.comm(), request.flags);
    const Silence silence;
    request.command->run(context);
  }

  Errand errand_;
  Folder folder_;

 private:
  Grid grid_;
  Index block_;
};

class CliContender final : public FrontEnd {
 public:
  using FrontEnd::FrontEnd;

  void call() override {
    Words words = errand_.is_transposition ? Words{"transpose"} : Words{"solve", "--rhs", b_file()};
    words.insert(words.end(), {a_file(), "-o", x_file()});
    for (const auto& option : errand_.options) {
      words.push_back(fmt::format("--{}={}", option.first, option.second));
    }
    run(words);
  }
};

std::string read_file(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// A turn starts the service, and a thread of rank 0 is its client, which keeps the time and then
/// stops it. So the ranks sleep between requests, as they do for any client.
class ServiceContender final : public FrontEnd {
 public:
  using FrontEnd::FrontEnd;

  void call() override { run({"serve", "--socket", socket()}); }

  void take_turn(const Communicator& ranks, Pace pace, Score& score) override {
    std::future<void> client;
    has_ended_ = false;
    if (ranks.rank() == 0) client = std::async(std::launch::async, [&] { visit(pace, score); });
    try {
      call();
    } catch (...) {
      has_ended_ = true;
      throw;
    }
    if (client.valid()) client.get();
    ranks.broadcast(std::span(&score, 1), 0);
    score.passed &= check_and_reset() <= 1;
  }

 private:
  std::string socket() const { return folder_.file("socket"); }

  void visit(Pace pace, Score& score) const {
    httplib::Client client(socket(), /*port=*/80);
    client.set_address_family(AF_UNIX);
    client.set_keep_alive(true);
    client.set_read_timeout(std::chrono::hours(24));
    client.set_write_timeout(std::chrono::hours(24));
    while (!client.Get("/health")) {
      if (has_ended_) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const std::shared_ptr<void> stop(nullptr, [&](void*) {
      client.stop();
      std::raise(SIGUSR1);
    });
    time_requests(client, pace, score);
  }

  // The last solution is left for the check.
  void time_requests(httplib::Client& client, Pace pace, Score& score) const {
    const std::string a = read_file(a_file());
    const std::string b = read_file(b_file());
    const std::string path = httplib::append_query_params(
        "/matrices/a", {errand_.options.begin(), errand_.options.end()});
    constexpr const char* content_type = "application/octet-stream";
    // A provider saves the client a copy of the body.
    const auto upload = [&] {
      client.Put(
          path, a.size(),
          [&](std::size_t at, std::size_t count, httplib::DataSink& sink) {
            return sink.write(a.data() + at, count);
          },
          content_type);
    };

    if (errand_.is_factored) upload();
    std::string x;
    for (Index run = 0; run < runs_per_turn(score.seconds, pace); ++run, ++score.runs) {
      const auto start = std::chrono::steady_clock::now();
      if (!errand_.is_factored) upload();
      const httplib::Result answer = client.Post("/matrices/a/solve", b, content_type);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      score.seconds = std::min(score.seconds, time.count());
      if (!answer || answer->status != 200) return;
      x = answer->body;
      if (!errand_.is_factored) client.Delete("/matrices/a");
    }
    std::ofstream(x_file(), std::ios::binary) << x;
  }

  std::atomic<bool> has_ended_ = false;
};

}  // namespace

Errand make_dense_errand(const Problem& problem, const Grid& grid, const Layout& layout) {
  const char* const precision = problem.is_mixed         ? "mixed"
                                : problem.type.is_single ? "single"
                                                         : "double";
  Errand errand{.options = {{"precision", precision}},
                .is_transposition = problem.routine == Routine::tran,
                .is_factored = problem.traits().takes_factors};
  if (!errand.is_transposition) errand.options.emplace_back("method", to_string(problem.method()));
  cli::with_scalar_type(problem.type, [&]<Scalar T>() {
    const auto work =
        std::make_shared<Workload<T>>(problem, Workload<T>::allocate_on(grid, layout));
    work->is_refined = true;
    errand.distribution = work->distribution();
    errand.write = [work](const std::string& a, const std::string& b) {
      write_matrix(work->matrix(), a);
      if (work->problem.k != 0) write_matrix(work->b, b);
    };
    errand.check = [work](const std::string& x) {
      redistribute(read_matrix<T>(work->a.grid(), x), work->b.row_block({0, work->problem.n}));
      return work->check_and_reset();
    };
  });
  return errand;
}

std::unique_ptr<Contender> make_front_end(Interface interface, Errand errand, const Grid& grid,
                                          Index block) {
  if (interface == Interface::cli)
    return std::make_unique<CliContender>(std::move(errand), grid, block);
  return std::make_unique<ServiceContender>(std::move(errand), grid, block);
}

}  // namespace meshla::bench

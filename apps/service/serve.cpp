#include "apps/service/serve.hpp"

#include <filesystem>

#include "apps/service/api.hpp"
#include "apps/service/signals.hpp"
#include "apps/service/worker.hpp"
#include "dist/grid_state.hpp"
#include "dist/io/naming.hpp"
#include "src/formats/file.hpp"

namespace meshla::service {
namespace {

struct Arguments {
  std::string socket;
  std::string listen;
  std::string token_file;
  Limits limits;
  bool poll = false;
};

std::string read_token(cli::Context& context, const std::string& path) {
  constexpr std::size_t longest = 1024;
  constexpr std::size_t shortest_safe = 16;
  constexpr const char* blanks = " \t\r\n";
  std::string token(longest + 3, '\0');
  io::naming(path, [&] {
    token.resize(formats::open_input(path).source(token));
    token.erase(token.find_last_not_of(blanks) + 1);
    token.erase(0, token.find_first_not_of(blanks));
    const auto visible = [](char c) { return c > ' ' && c <= '~'; };
    require(!token.empty() && token.size() <= longest &&
                std::all_of(token.begin(), token.end(), visible),
            "it must hold a token of 1 to {} visible ASCII characters, and nothing else", longest);
  });
  using std::filesystem::perms;
  const perms others = perms::group_read | perms::others_read;
  if ((std::filesystem::status(path).permissions() & others) != perms::none) {
    context.warn(fmt::format("other users may read the token in {:?}; chmod it to 600", path));
  }
  if (token.size() < shortest_safe) context.warn("the token is short enough to be guessed");
  return token;
}

// The rest is for the temporaries of jobs, and for the other programs on the nodes.
Index default_memory_limit(const Grid& grid) {
  const int pool = grid.backend().memory_pool();
  const std::vector<int> pools = grid.state().node().all_gather(pool);
  const Index share = static_cast<Index>(grid.backend().available_memory()) /
                      std::count(pools.begin(), pools.end(), pool);
  return grid.state().all().all_reduced(Reduce::sum, share) / 4 * 3;
}

/// Rank 0's side, which the clients see.
class Front {
 public:
  Front(cli::Context& context, const Arguments& arguments, const Grid& grid, const Catalog& catalog,
        JobQueue& queue)
      : queue_(queue),
        facts_(facts_of(grid, arguments.limits)),
        api_({arguments.limits, catalog, queue, metrics_},
             arguments.token_file.empty() ? "" : read_token(context, arguments.token_file), facts_),
        listener_(arguments.socket.empty() ? Listener(Listener::Tcp{arguments.listen})
                                           : Listener(Listener::Unix{arguments.socket})),
        signals_(&listener_, queue),
        server_(listener_.socket(), arguments.limits, api_) {}
  Front(const Front&) = delete;
  Front& operator=(const Front&) = delete;
  // After an exception, the server's threads would wait for their jobs for ever.
  ~Front() { queue_.abandon(); }

  void announce(cli::Context& context) const {
    cli::Record record;
    record.add("status", "listening").add("address", listener_.address());
    for (const auto& fact : facts_.fields()) record.add(fact.first, fact.second);
    context.print(record);
    context.print(fmt::format("listening on {}; matrices and factors live in memory only",
                              listener_.address()));
  }

  std::vector<Job> next_jobs() {
    std::vector<Job> jobs = queue_.take();
    if (!jobs.empty() && jobs.front().task == Task::solve) metrics_.count_batch(std::ssize(jobs));
    return jobs;
  }

 private:
  static cli::Record facts_of(const Grid& grid, const Limits& limits) {
    return cli::Record()
        .add("version", MESHLA_VERSION)
        .add("pid", Index{getpid()})
        .add("backend", grid.backend().name())
        .add("ranks", Index{grid.size()})
        .add("max_body", limits.body)
        .add("max_queue", limits.queue)
        .add("max_memory", limits.memory);
  }

  JobQueue& queue_;
  cli::Record facts_;
  Metrics metrics_;
  Api api_;
  Listener listener_;
  Signals signals_;
  HttpServer server_;
};

class ServeCommand : public cli::Command {
 public:
  std::string name() const override { return "serve"; }
  std::string summary() const override {
    return "Keep factored matrices in memory, and solve with them over HTTP";
  }

  void declare(cli::Flags& flags) override {
    Limits& limits = arguments_.limits;
    flags.text("--socket", arguments_.socket, "Listen on this Unix socket, which only you can use");
    flags.text("--listen", arguments_.listen, "Listen on HOST:PORT, which needs --token-file");
    flags.text("--token-file", arguments_.token_file, "Holds the token that clients must send");
    flags.bytes("--max-body", limits.body,
                fmt::format("Of one request (default: {}G)", limits.body >> 30));
    flags.number("--max-queue", limits.queue, 1, 1024,
                 fmt::format("Requests in progress (default: {})", limits.queue));
    flags.bytes("--max-memory", limits.memory,
                "For matrices, on all ranks together (default: 3/4 of what is free)");
    flags.bytes("--spool", limits.spool,
                fmt::format("Receive this much of a body before the ranks start (default: {}M)",
                            limits.spool >> 20));
    flags.number("--timeout", limits.timeout, 1, 86400,
                 fmt::format("Seconds that a request may stall (default: {})", limits.timeout));
    flags.toggle("--poll", arguments_.poll, "Idle ranks poll, as those on other nodes always do");
  }

  cli::ExitCode run(cli::Context& context) override {
    require(arguments_.socket.empty() != arguments_.listen.empty(),
            "give either --socket PATH, or --listen HOST:PORT with --token-file FILE");
    require(arguments_.listen.empty() || !arguments_.token_file.empty(),
            "--listen needs --token-file, since anyone can connect to a port");
    GridOptions options = context.grid_options(1, 1);
    options.progress = nullptr;
    const Grid grid(context.comm(), options);
    Limits& limits = arguments_.limits;
    if (limits.memory < 0) limits.memory = default_memory_limit(grid);

    Catalog catalog(limits);
    JobQueue queue(limits.queue);
    Worker worker(context, grid, catalog, !arguments_.poll);
    std::optional<Signals> signals;
    std::optional<Front> front;
    grid.all_or_none([&] {
      if (grid.rank() == 0) {
        front.emplace(context, arguments_, grid, catalog, queue);
      } else {
        signals.emplace(nullptr, queue);
      }
    });
    if (front) front->announce(context);
    while (worker.run(front ? front->next_jobs() : std::vector<Job>())) {
    }
    return cli::ExitCode::ok;
  }

 private:
  Arguments arguments_;
};

}  // namespace

std::unique_ptr<cli::Command> make_command() { return std::make_unique<ServeCommand>(); }

}  // namespace meshla::service

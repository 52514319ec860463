#include "apps/cli/info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "node_kernels/backends.hpp"
#include "src/machine.hpp"

namespace meshla::cli {
namespace {

// Such as "0-3,8".
std::string as_ranges(const std::vector<int>& cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last > first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

std::string host_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  return name.data();
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string text = version.data();
  return text.substr(0, text.find_first_of(",\n"));
}

// Each rank's text, by rank.
std::vector<std::string> all_gather(const Grid& grid, std::string text) {
  int width = static_cast<int>(text.size()) + 1;
  MPI_Allreduce(MPI_IN_PLACE, &width, 1, MPI_INT, MPI_MAX, grid.comm());
  text.resize(static_cast<std::size_t>(width));
  std::string all(text.size() * static_cast<std::size_t>(grid.size()), '\0');
  MPI_Allgather(text.data(), width, MPI_CHAR, all.data(), width, MPI_CHAR, grid.comm());
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < all.size(); at += text.size()) texts.emplace_back(&all[at]);
  return texts;
}

// Prints the table of ranks, and returns the same for JSON.
std::vector<Record> describe_ranks(Context& context, const Grid& grid) {
  const auto hosts = all_gather(grid, host_name());
  const auto cpus = all_gather(grid, as_ranges(machine::allowed_cpus()));
  const auto threads = all_gather(grid, std::to_string(grid.threads()));

  const auto print_row = [&](const auto&... cells) {
    context.print(fmt::format("{:>4}  {:<8}  {:>7}  {:<16}  {}", cells...));
  };
  print_row("rank", "position", "threads", "allowed CPUs", "host");
  std::vector<Record> ranks(hosts.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto rank = static_cast<Index>(i);
    const Index row = rank / grid.shape().cols;
    const Index col = rank % grid.shape().cols;
    print_row(rank, fmt::format("({}, {})", row, col), threads[i], cpus[i], hosts[i]);
    ranks[i].add("rank", rank).add("row", row).add("col", col).add("host", hosts[i]);
    ranks[i].add("threads", Index{std::stoi(threads[i])}).add("cpus", cpus[i]);
  }
  return ranks;
}

class InfoCommand : public Command {
 public:
  std::string name() const override { return "info"; }
  std::string summary() const override {
    return "Show the ranks, their threads and binding, the SIMD target and the backends";
  }
  void declare(Flags& /*flags*/) override {}

  ExitCode run(Context& context) override {
    GridOptions options = context.grid_options(0, 0);
    options.shape = context.flags().grid;
    const Grid grid(context.comm(), options);

    Record record;
    const auto show = [&](const std::string& key, const std::string& text, Record::Value value) {
      context.print(fmt::format("{:<14}{}", key, text));
      record.add(key, std::move(value));
    };
    const auto show_text = [&](const std::string& key, const std::string& text) {
      show(key, text, text);
    };
    show_text("version", MESHLA_VERSION);
    show_text("mpi", mpi_version());
    show("ranks", std::to_string(grid.size()), Index{grid.size()});
    show_text("grid", fmt::format("{}x{}", grid.shape().rows, grid.shape().cols));
    show("threads", std::to_string(grid.threads()), Index{grid.threads()});
    show("backends", fmt::format("{}", fmt::join(backend_names(), ", ")), backend_names());
    show_text("backend", grid.backend().name());
    for (const auto& fact : grid.backend().facts()) show_text(fact.first, fact.second);
    const auto memory = static_cast<Index>(grid.backend().available_memory());
    show("free_memory", machine::describe_bytes(static_cast<double>(memory)), memory);
    context.print("");
    context.print(record.add("binding", describe_ranks(context, grid)));
    return ExitCode::ok;
  }
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace meshla::cli

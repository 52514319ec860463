#include "apps/hpl/suggest.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>

#include "apps/hpl/progress.hpp"
#include "dist/communicator.hpp"
#include "dist/io/naming.hpp"
#include "src/fail.hpp"
#include "src/formats/file.hpp"
#include "src/formats/text.hpp"

namespace meshla::hpl {
namespace {

/// The rest is for the system, MPI and the panels.
constexpr double matrix_share_of_memory = 0.8;
constexpr double seconds_to_measure = 0.2;

using Units = std::map<std::string, double>;

/// A bare number is refused, since tools disagree on its unit.
std::optional<double> parse_amount(std::string_view flag, std::string_view text, const Units& units,
                                   std::string_view examples) {
  if (text.empty()) return {};
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto unit =
      units.find(formats::lowercase({std::from_chars(text.data(), end, value).ptr, end}));
  require(unit != units.end() && value > 0 && std::isfinite(value * unit->second),
          "{}: '{}' is not an amount with a unit, such as {}", flag, text, examples);
  return value * unit->second;
}

std::optional<double> parse_bytes(std::string_view text) {
  const Units units{{"m", 0x1p20}, {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30}, {"gib", 0x1p30},
                    {"gb", 1e9},   {"t", 0x1p40},   {"tib", 0x1p40}, {"tb", 1e12}};
  return parse_amount("--memory", text, units, "512M, 256G or 1.5T");
}

std::optional<double> parse_seconds(std::string_view text) {
  return parse_amount("--time", text, {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}},
                      "90s, 30m or 2h");
}

struct Nodes {
  Index count = 0;
  /// The least that any has available: of all its devices, for a backend that has several.
  double bytes_of_each = 0;
};

Nodes survey_nodes(const Communicator& job, const Backend& backend) {
  const Communicator node = job.split_by_node();
  const Communicator pool = node.split(backend.memory_pool(), 0);
  const auto own = static_cast<Index>(pool.rank() == 0 ? backend.available_memory() : 0);
  return {job.all_reduced(Reduce::sum, Index{node.rank() == 0}),
          static_cast<double>(job.all_reduced(Reduce::min, node.all_reduced(Reduce::sum, own)))};
}

double largest_order_in(double bytes) {
  return std::sqrt(matrix_share_of_memory * bytes / sizeof(double));
}

/// Solves ever larger systems, until one takes long enough to judge by.
double measure_gflops(const Grid& grid, double largest_order) {
  for (Index order = 256;; order += order / 2) {
    const Result result = run_test(grid, {order}, /*checked=*/false);
    if (result.seconds > seconds_to_measure || 2.0 * order > largest_order) return result.gflops();
  }
}

void write_new_file(const std::string& path, std::string_view text) {
  std::error_code unknown;
  require(!std::filesystem::exists(path, unknown), "it exists already; remove it, or name another");
  formats::OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace

void suggest(cli::Context& context, const Target& target, const std::string& path) {
  const cli::CommonFlags& flags = context.flags();
  require(!flags.json || !path.empty(), "with --json, --suggest needs a file to write");
  const std::optional<double> given_bytes = parse_bytes(target.memory);
  const std::optional<double> seconds = parse_seconds(target.time);

  GridOptions options = context.grid_options(0, 0);
  options.shape.reset();
  options.progress = nullptr;
  const Grid grid(context.comm(), options);
  const Communicator job = Communicator::duplicate(context.comm());
  const Nodes here = survey_nodes(job, grid.backend());

  const Index nodes = target.nodes != 0 ? target.nodes : here.count;
  const Index grid_ranks = flags.grid ? Index{flags.grid->rows} * flags.grid->cols : 0;
  const Index given_ranks = target.ranks != 0 ? target.ranks : grid_ranks;
  const Index ranks = given_ranks != 0 ? given_ranks : nodes * job.size() / here.count;
  require(!flags.grid || grid_ranks == ranks, "--grid has {} ranks, but --ranks is {}", grid_ranks,
          ranks);
  require(nodes <= ranks && ranks <= std::numeric_limits<int>::max(),
          "{} ranks cannot run on {} nodes; --ranks counts those of all nodes", ranks, nodes);
  const GridShape shape = flags.grid.value_or(GridShape::for_matrix(static_cast<int>(ranks), 1, 1));

  const double bytes = given_bytes.value_or(here.bytes_of_each);
  const double gflops =
      target.gflops != 0
          ? static_cast<double>(target.gflops)
          : measure_gflops(grid, largest_order_in(here.bytes_of_each * here.count)) / here.count;
  const double rate = gflops * 1e9 * nodes;

  // The node with the most ranks holds the most of the matrix.
  double limit = largest_order_in(bytes * ranks / ceil_div(ranks, nodes));
  if (seconds) limit = std::min(limit, std::cbrt(1.5 * rate * *seconds));
  auto order = static_cast<Index>(std::clamp<double>(limit, 1, std::numeric_limits<int>::max()));
  const Index block = flags.block != 0 ? flags.block : grid.tuning().block(order);
  if (order > block) order -= order % block;

  const double expected_seconds = Problem{order}.operations() / rate;
  const std::string remark =
      fmt::format("Ranks: {}; nodes: {}, each with {:.1f} GiB and {:.1f} Gflop/s ({}); about {}",
                  ranks, nodes, bytes / 0x1p30, gflops, target.gflops != 0 ? "given" : "measured",
                  describe_seconds(expected_seconds));
  const std::string text = format_input(order, block, shape, remark);
  if (path.empty()) {
    context.write(stdout, text.substr(0, text.size() - 1));
  } else {
    job.on_root([&] { io::naming(path, [&] { write_new_file(path, text); }); });
  }
  const std::string grid_name = fmt::format("{}x{}", shape.rows, shape.cols);
  context.note(fmt::format("N {}, NB {}, grid {}. {}", order, block, grid_name, remark));
  context.print(cli::Record()
                    .add("n", order)
                    .add("nb", block)
                    .add("grid", grid_name)
                    .add("expected_seconds", expected_seconds));
}

}  // namespace meshla::hpl

#include "apps/bench/selection.hpp"

#include <charconv>
#include <span>
#include <sstream>

#include "src/fail.hpp"

namespace meshla::bench {
namespace {

struct Shape {
  Index m = 0;
  Index n = 0;
};

// Nothing was tuned for the odd orders.
constexpr std::array<Index, 11> factored_orders{256,  383,  512,  751,  1024, 1501,
                                                2048, 3001, 4096, 6001, 8192};
constexpr std::array<Index, 6> other_orders{256, 383, 1024, 1501, 2048, 4096};
constexpr std::array<Index, 9> small_orders{32, 47, 64, 95, 128, 191, 256, 383, 512};
constexpr std::array<Index, 6> emulated_orders{128, 256, 512, 1024, 2048, 4096};
constexpr std::array emulated_panels{Shape{256, 32},  Shape{512, 128},  Shape{1024, 256},
                                     Shape{2048, 64}, Shape{4096, 128}, Shape{32768, 32}};
constexpr std::array diagonal_blocks{Shape{32, 32}, Shape{64, 64}, Shape{128, 128},
                                     Shape{256, 256}};
constexpr Shape usual_panel{16384, 128};
constexpr std::array swept_panels{Shape{4096, 32}, usual_panel, Shape{32768, 256},
                                  Shape{200000, 64}};
constexpr std::array transposed{Shape{7200, 1800}, Shape{5003, 3001}, Shape{4000000, 6}};
constexpr std::array emulated_transposed{Shape{1800, 450}, Shape{1009, 601}, Shape{100000, 6}};
constexpr Index many_right_hand_sides = 256;
constexpr Index usual_origin_block = 64;

bool is_sweep(const Selection& selection) { return selection.n.empty() && selection.m == 0; }

// The shapes that --m and --n name, if any. A side that is left out comes from `usual`, or else is
// as long as the other.
std::vector<Shape> named_shapes(const Selection& selection, Shape usual = {}) {
  std::vector<Index> widths = selection.n;
  if (widths.empty() && selection.m != 0) widths = {usual.n != 0 ? usual.n : selection.m};
  std::vector<Shape> shapes;
  shapes.reserve(widths.size());
  for (const Index n : widths) {
    shapes.push_back({selection.m != 0 ? selection.m : std::max(usual.m, n), n});
  }
  return shapes;
}

// The panel of Cholesky is a diagonal block.
std::vector<Shape> panel_shapes(const Selection& selection, Routine method) {
  const bool square = method == Routine::cholesky;
  if (!is_sweep(selection)) return named_shapes(selection, square ? Shape{} : usual_panel);
  if (square) return {diagonal_blocks.begin(), diagonal_blocks.end()};
  if (selection.emulated) return {emulated_panels.begin(), emulated_panels.end()};
  return {swept_panels.begin(), swept_panels.end()};
}

void add_panels(const Selection& selection, cli::ScalarType type, std::vector<Problem>& problems) {
  std::vector<Routine> methods = selection.panel_methods;
  if (methods.empty()) {
    const bool sweep = is_sweep(selection);
    methods = sweep ? std::vector{Routine::lu, Routine::qr} : std::vector{Routine::lu};
    if (sweep && selection.emulated) methods.push_back(Routine::cholesky);
  }
  for (const Routine method : methods) {
    for (const Shape shape : panel_shapes(selection, method)) {
      require(method != Routine::cholesky || shape.m == shape.n,
              "the panel of cholesky is square, not {} x {}", shape.m, shape.n);
      problems.push_back({method, true, shape.m, shape.n, 0, selection.uplo, type});
    }
  }
}

std::vector<Shape> shapes_of(const Selection& selection, const Problem& problem) {
  if (!is_sweep(selection)) return named_shapes(selection);
  std::span<const Index> orders = other_orders;
  if (problem.factors_a()) orders = factored_orders;
  if (selection.emulated) orders = emulated_orders;
  if (selection.small) orders = small_orders;
  std::vector<Shape> shapes;
  for (const Index order : orders) shapes.push_back({order, order});
  return shapes;
}

void require_fitting_shape(const Problem& problem) {
  const Traits& traits = problem.traits();
  if (problem.routine == Routine::lu || problem.routine == Routine::qr) return;
  if (traits.job == Job::product || traits.job == Job::copy) return;
  const bool tall = traits.basis == Basis::qr;
  require(tall ? problem.m >= problem.n : problem.m == problem.n,
          "{} needs a square{} matrix, not {} x {}", traits.name, tall ? " or tall" : "", problem.m,
          problem.n);
}

std::vector<Index> values_of_k(const Selection& selection, const Problem& problem) {
  const Job job = problem.traits().job;
  if (job == Job::factors || job == Job::inverse || job == Job::q || job == Job::copy) return {0};
  if (!selection.k.empty()) return selection.k;
  if (job != Job::solution || problem.routine == Routine::trsm) return {problem.n};
  if (problem.traits().takes_factors && is_sweep(selection)) return {1, many_right_hand_sides};
  return {1};
}

// To another block size, and with several ranks, to another grid.
void add_redistributions(Distribution from, Problem problem, std::vector<Problem>& problems) {
  if (from.block == 0) from.block = usual_origin_block;
  problem.from = from;
  problem.to = {from.shape, from.block < 4 ? 4 : from.block * 3 / 4};
  problems.push_back(problem);
  const int ranks = from.shape.rows * from.shape.cols;
  problem.to = {from.shape.cols > 1 ? GridShape{ranks, 1} : GridShape{1, ranks}, from.block};
  if (ranks > 1) problems.push_back(problem);
}

void add_routine(const Selection& selection, Routine routine, cli::ScalarType type,
                 std::vector<Problem>& problems) {
  Problem problem{
      .routine = routine, .uplo = selection.uplo, .type = type, .is_mixed = selection.is_mixed};
  for (const Shape shape : shapes_of(selection, problem)) {
    problem.m = shape.m;
    problem.n = shape.n;
    require_fitting_shape(problem);
    for (const Index k : values_of_k(selection, problem)) {
      problem.k = k;
      if (routine == Routine::gemr2d) {
        add_redistributions(selection.origin, problem, problems);
      } else {
        problems.push_back(problem);
      }
    }
  }
}

Routine routine_named(const std::string& op) {
  const auto found = std::find_if(routine_traits.begin(), routine_traits.end(),
                                  [&](const Traits& traits) { return traits.name == op; });
  require(found != routine_traits.end(), "unknown operation '{}': expected {}", op,
          list_operations());
  return static_cast<Routine>(found - routine_traits.begin());
}

// The places in `names` of the items of a list, or all of them.
std::vector<std::size_t> parse_names(const std::string& flag, const std::string& text,
                                     const std::vector<std::string>& names) {
  std::vector<std::size_t> places;
  for (const std::string& item : text == "all" ? names : split_list(text)) {
    places.push_back(std::find(names.begin(), names.end(), item) - names.begin());
    require(places.back() < names.size(), "{}: '{}' is not one of {}, all", flag, item,
            fmt::join(names, ", "));
  }
  return places;
}

}  // namespace

std::string list_operations() {
  std::string names;
  for (const Traits& traits : routine_traits) names += fmt::format("{}, ", traits.name);
  return names + "panel, transpose, spmv, krylov, ensemble or all";
}

std::vector<Problem> list_problems(const Selection& selection) {
  require(!selection.small || is_sweep(selection), "--small applies only without --m and --n");
  std::vector<Problem> problems;
  for (const cli::ScalarType type : selection.types) {
    for (const std::string& op : selection.ops) {
      require(!selection.is_mixed || ((op == "solve" || op == "posv") && !type.is_single),
              "--precision mixed applies only to solve and posv, in double or complex-double");
      if (op == "panel") {
        add_panels(selection, type, problems);
      } else if (op != "transpose") {
        add_routine(selection, routine_named(op), type, problems);
      }
    }
  }
  for (const Problem& problem : problems) {
    require(problem.is_offered_by_any(selection.interfaces), "--interface names none that has {}",
            problem.label());
  }
  const auto any = [&](auto is) { return std::any_of(problems.begin(), problems.end(), is); };
  require(selection.k.empty() || any([](const Problem& p) { return p.k != 0; }),
          "--k applies only to products and solves");
  require(selection.panel_methods.empty() || any([](const Problem& p) { return p.is_panel; }),
          "--method applies only to panel");
  return problems;
}

std::vector<Problem> list_transpositions(const Selection& selection) {
  if (std::count(selection.ops.begin(), selection.ops.end(), "transpose") == 0) return {};
  std::vector<Shape> shapes = named_shapes(selection);
  const auto& sweep = selection.emulated ? emulated_transposed : transposed;
  if (shapes.empty()) shapes.assign(sweep.begin(), sweep.end());
  std::vector<Problem> problems;
  for (const cli::ScalarType type : selection.types) {
    for (const Shape shape : shapes) {
      problems.push_back({.routine = Routine::tran, .m = shape.m, .n = shape.n, .type = type});
    }
  }
  return problems;
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

std::vector<Index> parse_sizes(const std::string& flag, const std::string& text, Index most) {
  std::vector<Index> sizes;
  for (const std::string& item : split_list(text)) {
    Index size = 0;
    const char* const end = item.data() + item.size();
    require(std::from_chars(item.data(), end, size).ptr == end && size >= 1 && size <= most,
            "{}: '{}' is not a whole number from 1 to {}", flag, item, most);
    sizes.push_back(size);
  }
  return sizes;
}

std::vector<cli::ScalarType> parse_types(const std::string& text) {
  const auto known = cli::scalar_types();
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& entry : known) names.push_back(entry.first);
  std::vector<cli::ScalarType> types;
  for (const std::size_t place : parse_names("--type", text, names))
    types.push_back(known[place].second);
  return types;
}

std::vector<Interface> parse_interfaces(const std::string& text) {
  std::vector<Interface> interfaces;
  for (const std::size_t place :
       parse_names("--interface", text, {interface_names.begin(), interface_names.end()})) {
    interfaces.push_back(static_cast<Interface>(place));
  }
  return interfaces;
}

}  // namespace meshla::bench

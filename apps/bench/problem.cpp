#include "apps/bench/problem.hpp"

#include <array>
#include <charconv>
#include <sstream>

#include "src/fail.hpp"

namespace meshla::bench {
namespace {

struct Shape {
  Index m = 0;
  Index n = 0;
};

constexpr std::array routines{Routine::lu, Routine::cholesky, Routine::qr, Routine::solve,
                              Routine::gemm};
constexpr std::array<Index, 6> swept_orders{256, 512, 1024, 2048, 4096, 8192};
constexpr std::array<Index, 6> emulated_orders{128, 256, 512, 1024, 2048, 4096};
constexpr std::array emulated_panels{Shape{256, 32},  Shape{512, 128},  Shape{1024, 256},
                                     Shape{2048, 64}, Shape{4096, 128}, Shape{32768, 32}};
constexpr std::array diagonal_blocks{Shape{32, 32}, Shape{64, 64}, Shape{128, 128},
                                     Shape{256, 256}};
constexpr Shape usual_panel{16384, 128};
constexpr std::array swept_panels{Shape{4096, 32}, usual_panel, Shape{32768, 256},
                                  Shape{200000, 64}};

// The shapes that --m and --n name, if any. A side that is left out comes from `usual`, or else is
// as long as the other.
std::vector<Shape> named_shapes(const Selection& selection, Shape usual = {}) {
  std::vector<Index> widths = parse_sizes("--n", selection.n, largest_size);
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
  std::vector<Shape> shapes = named_shapes(selection, square ? Shape{} : usual_panel);
  if (!shapes.empty()) return shapes;
  if (square) return {diagonal_blocks.begin(), diagonal_blocks.end()};
  if (selection.emulated) return {emulated_panels.begin(), emulated_panels.end()};
  return {swept_panels.begin(), swept_panels.end()};
}

void add_panels(const Selection& selection, std::vector<Problem>& problems) {
  std::vector<Routine> methods = selection.panel_methods;
  if (methods.empty()) {
    const bool sweep = named_shapes(selection).empty();
    methods = sweep ? std::vector{Routine::lu, Routine::qr} : std::vector{Routine::lu};
    if (sweep && selection.emulated) methods.push_back(Routine::cholesky);
  }
  for (const Routine method : methods) {
    for (const Shape shape : panel_shapes(selection, method)) {
      require(method != Routine::cholesky || shape.m == shape.n,
              "the panel of cholesky is square, not {} x {}", shape.m, shape.n);
      problems.push_back({method, true, shape.m, shape.n, 0, selection.uplo, selection.type});
    }
  }
}

void add_routine(const Selection& selection, Routine routine, std::vector<Problem>& problems) {
  std::vector<Shape> shapes = named_shapes(selection);
  if (shapes.empty()) {
    for (const Index order : selection.emulated ? emulated_orders : swept_orders)
      shapes.push_back({order, order});
  }
  for (const Shape shape : shapes) {
    require(shape.m == shape.n || (routine != Routine::cholesky && routine != Routine::solve),
            "{} needs a square matrix, not {} x {}", name_of(routine), shape.m, shape.n);
    Index k = 0;
    if (routine == Routine::gemm) k = selection.k != 0 ? selection.k : shape.n;
    if (routine == Routine::solve) k = std::max<Index>(selection.k, 1);
    problems.push_back({routine, false, shape.m, shape.n, k, selection.uplo, selection.type});
  }
}

}  // namespace

std::string name_of(Routine routine) {
  constexpr std::array names{"lu", "cholesky", "qr", "solve", "gemm"};
  return names.at(static_cast<std::size_t>(routine));
}

double Problem::flops() const {
  const auto shorter = static_cast<double>(std::min(m, n));
  const double area = static_cast<double>(m) * static_cast<double>(n);
  const double lu = area * shorter - shorter * shorter * shorter / 3;
  const double product = 2 * area * static_cast<double>(k);
  double real = lu + product;
  if (routine == Routine::cholesky) real = lu / 2;
  if (routine == Routine::qr) real = 2 * lu;
  if (routine == Routine::gemm) real = product;
  return type.is_complex ? 4 * real : real;
}

std::string Problem::label() const {
  return fmt::format("{}{} {}x{}", is_panel ? "panel " : "", name_of(routine), m, n);
}

Problem Problem::halved() const {
  Problem half = *this;
  for (Index* size : {&half.m, &half.n, &half.k}) *size = ceil_div(*size, 2);
  return half;
}

bool Selection::includes(const std::string& op) const {
  const std::vector<std::string> items = split_list(ops);
  return std::any_of(items.begin(), items.end(),
                     [&](const auto& item) { return item == op || item == "all"; });
}

std::vector<Problem> list_problems(const Selection& selection) {
  std::vector<Problem> problems;
  for (const std::string& op : split_list(selection.ops)) {
    const std::size_t before = problems.size();
    for (const Routine routine : routines) {
      if (op == "all" || op == name_of(routine)) add_routine(selection, routine, problems);
    }
    if (op == "all" || op == "panel") add_panels(selection, problems);
    require(
        problems.size() > before || op == "transpose",
        "unknown operation '{}': expected lu, cholesky, qr, solve, gemm, panel, transpose, spmv, "
        "krylov, ensemble or all",
        op);
  }
  require(!problems.empty() || selection.includes("transpose"), "no operation is named");

  const auto any = [&](auto is) { return std::any_of(problems.begin(), problems.end(), is); };
  require(selection.k == 0 || any([](const Problem& p) { return p.k != 0; }),
          "--k applies only to gemm and solve");
  require(selection.panel_methods.empty() || any([](const Problem& p) { return p.is_panel; }),
          "--method applies only to panel");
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

}  // namespace meshla::bench

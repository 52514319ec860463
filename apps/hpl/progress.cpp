#include "apps/hpl/progress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace meshla::hpl {
namespace {

constexpr double shortest_pause = 1;
constexpr double longest_pause = 60;

}  // namespace

std::string describe_seconds(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

Progress::Progress(cli::Context& context, const Input& input)
    : context_(context), run_start_(MPI_Wtime()), next_line_(run_start_ + shortest_pause) {
  const Index per_order =
      std::ssize(input.grids) * std::ssize(input.blocks) * input.variants.count();
  tests_ = per_order * std::ssize(input.orders);
  for (const Index order : input.orders) all_operations_ += Problem{order}.operations() * per_order;
}

void Progress::start_test(Problem problem, GridShape grid) {
  earlier_operations_ += problem_.operations();
  ++test_;
  problem_ = problem;
  grid_ = grid;
}

void Progress::advance(double fraction) {
  const double now = MPI_Wtime();
  if (context_.shows_progress()) return context_.show_progress(describe(fraction, now));
  if (now < next_line_) return;
  context_.note(describe(fraction, now));
  next_line_ = now + std::clamp((now - run_start_) / 4, shortest_pause, longest_pause);
}

std::string Progress::describe(double fraction, double now) const {
  const double done = earlier_operations_ + fraction * problem_.operations();
  return fmt::format("test {} of {} (N {}, NB {}, {}x{}): {:.0f}%, about {} left in all", test_,
                     tests_, problem_.order, problem_.block, grid_.rows, grid_.cols, 100 * fraction,
                     describe_seconds((now - run_start_) * (all_operations_ / done - 1)));
}

}  // namespace meshla::hpl

#pragma once

#include <array>
#include <cmath>
#include <functional>

#include "dist/call.hpp"
#include "dist/factor/panel.hpp"

namespace meshla {

/// A right-looking factorization of op(a), panel by panel.
template <Scalar T>
struct StepPlan {
  std::string_view name;
  MatrixRef<T> a;
  Op op = Op::none;
  /// From left to right, whichever way they are taken.
  std::vector<Step> steps;
  /// How many square blocks travel with a panel.
  Index extras = 0;
  Course course{};

  const Step& step(std::size_t turn) const {
    return steps[course.direction == Direction::forward ? turn : steps.size() - 1 - turn];
  }
  /// The bytes that the schedule takes, on every rank.
  Index workspace() const { return 2 * Panel<T>::bytes(a, op, widest(steps), extras); }
};

/// What a factorization does at each step.
template <Scalar T>
struct Stages {
  /// Brings to the panel's process column whatever else it needs. Runs on all ranks.
  std::function<void(Lane&, const Panel<T>&, const Step&)> collect = [](Lane&, const Panel<T>&,
                                                                        const Step&) {};
  /// Factors a collected panel, in its own process column.
  std::function<void(Lane&, const Panel<T>&)> factor;
  /// What else the other process columns need to receive with the panel.
  std::function<View<Index>(const Panel<T>&)> attachment = [](const Panel<T>&) {
    return View<Index>();
  };
  /// Applies a panel to some of the columns that come after it, of which no rank has more than a
  /// window.
  std::function<void(Lane&, const Panel<T>&, Range)> update;
  /// Follows the panel's last update and its return to the matrix.
  std::function<void(Lane&, const Panel<T>&)> retire = [](Lane&, const Panel<T>&) {};
};

/// Runs the steps with a look-ahead of one: the next panel is updated, factored and sent off first,
/// so that its latency hides behind the rest of the update.
template <Scalar T>
void run_with_lookahead(const StepPlan<T>& plan, const Stages<T>& stages) {
  if (plan.steps.empty()) return;
  GridState& grid = plan.a.grid().state();
  Lane& bulk = grid.lane();
  Lane& urgent = grid.priority_lane();
  const Axis& columns = plan.op == Op::none ? plan.a.col_axis() : plan.a.row_axis();
  const Index window = columns.window(grid.tuning().window);
  const auto make_panel = [&] {
    return Panel<T>(plan.a, plan.op, plan.course, widest(plan.steps), plan.extras);
  };
  std::array<Panel<T>, 2> panels{make_panel(), make_panel()};

  using Task = Timeline::Task;
  const auto update = [&](Task task, Lane& lane, const Panel<T>& panel, Range range) {
    if (columns.local_range(range).empty()) return;
    const Timeline::Span span(grid.timeline(), task, panel.range().begin);
    for_each_piece(range, window, [&](Range some) {
      const Temporaries temporaries(lane);
      if (!columns.local_range(some).empty()) stages.update(lane, panel, some);
    });
  };
  const auto launch = [&](Panel<T>& panel, const Step& step) {
    const bool owned = panel.collect(urgent, step);
    stages.collect(urgent, panel, step);
    if (owned) {
      const Timeline::Span span(grid.timeline(), Task::panel, step.columns.begin);
      const Temporaries temporaries(urgent);
      stages.factor(urgent, panel);
    }
    const Timeline::Span span(grid.timeline(), Task::broadcast, step.columns.begin);
    panel.share(urgent, stages.attachment(panel));
  };

  urgent.queue.wait_for(bulk.queue);
  launch(panels[0], plan.step(0));
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    Panel<T>& panel = panels[k % 2];
    Panel<T>& next = panels[1 - k % 2];
    const bool last = k + 1 == plan.steps.size();
    const Range ahead = last ? Range{} : plan.step(k + 1).columns;
    const Range rest = plan.course.after(last ? panel.range() : ahead, columns.size());
    {
      const Timeline::Span span(grid.timeline(), Task::wait, panel.range().begin);
      panel.courier().await();
    }
    bulk.queue.wait_for(urgent.queue);
    urgent.queue.wait_for(bulk.queue);

    update(Task::look_ahead, urgent, panel, ahead);
    const auto launch_next = [&] {
      if (!last) launch(next, plan.step(k + 1));
    };
    // A device is given all its long work before this thread stops to wait for the panel.
    const bool in_background = &bulk != &urgent;
    if (!in_background) {
      launch_next();
      bulk.background = next.courier().requests();
    }
    update(Task::update, bulk, panel, rest);
    bulk.background = nullptr;
    // Retiring may change a panel that the look-ahead still reads in place.
    bulk.queue.wait_for(urgent.queue);
    panel.store(bulk);
    stages.retire(bulk, panel);
    panel.courier().release();
    if (in_background) launch_next();

    const double left = 1 - static_cast<double>(k + 1) / static_cast<double>(plan.steps.size());
    grid.report_progress(plan.name, 1 - left * left * left);
  }
  for (Panel<T>& panel : panels) panel.courier().finish();
}

/// The first column in which a factorization broke down. It stays in backend memory until the end,
/// so that no rank leaves the schedule early.
class FirstBreakdown {
 public:
  explicit FirstBreakdown(Lane& lane)
      : lane_(lane), column_(lane.upload(std::span(&Breakdown::none, 1))) {}

  Breakdown from(Index origin) const { return {column_, origin}; }

  std::optional<Index> agreed(const GridState& grid) const {
    const Index first = grid.all().all_reduced(Reduce::min, lane_.download(View(column_, 1, 1))[0]);
    return first == Breakdown::none ? std::nullopt : std::optional(first);
  }

 private:
  Lane& lane_;
  Index* column_;
};

}  // namespace meshla

#include "dist/transpose/paging.hpp"

#include <utility>

namespace meshla {
namespace {

constexpr Index none = -1;

/// In their natural order, a rank could receive a whole block of columns before it sends any. So
/// wide blocks are taken in several sweeps, each of which moves the same share of every block.
std::vector<Range> order_steps(const Axis& before, const Axis& after, Index step_width) {
  const Index size = before.size();
  const auto widest_block = [&](const Axis& axis) {
    return axis.processes() > 1 ? std::min(axis.block(), size) : 1;
  };
  const Index sweeps = ceil_div(std::max(widest_block(before), widest_block(after)), step_width);
  // Narrow blocks even out by themselves.
  const auto end_of_stretch = [&](const Axis& axis, Index begin) {
    return widest_block(axis) > step_width ? axis.block_end(begin) : size;
  };
  const Index window = std::min(before.window(step_width), after.window(step_width));
  std::vector<Range> steps;
  for (Index sweep = 0; sweep < sweeps; ++sweep) {
    for (Index begin = 0; begin < size;) {
      const Index end = std::min(end_of_stretch(before, begin), end_of_stretch(after, begin));
      const auto cut = [&](Index k) { return begin + (end - begin) * k / sweeps; };
      for_each_piece({cut(sweep), cut(sweep + 1)}, window, [&](Range js) { steps.push_back(js); });
      begin = end;
    }
  }
  return steps;
}

/// Calls visit(k, count) for each group k of `width` indices that has `count` of them in `range`.
template <class Visit>
void for_each_group(Range range, Index width, Visit visit) {
  for (Index k = range.begin / width; !range.empty() && k * width < range.end; ++k) {
    visit(k, intersect(range, {k * width, (k + 1) * width}).size());
  }
}

}  // namespace

Paging::Paging(const Columns& before, const Columns& after, Index capacity, Index step_width,
               Index page_width)
    : steps_(order_steps(before.axis, after.axis, step_width)), page_width_(page_width) {
  if (after.stride == 0 || after.axis.local_size() == 0) return;
  place_pages(before, after, capacity);
  plan_moves();
}

void Paging::place_pages(const Columns& before, const Columns& after, Index capacity) {
  const Index slot_size = page_width_ * after.stride;
  const Index pages = ceil_div(after.axis.local_size(), page_width_);
  // Of the slots past the last home, a few are enough.
  const Index whole_slots = std::min(capacity / slot_size, 2 * pages);
  first_spare_ = std::max(pages, whole_slots);

  std::vector<Index> yet_to_leave(static_cast<std::size_t>(whole_slots));
  const auto for_each_slot = [&](Range cols, auto visit) {
    const Range entries{cols.begin * before.stride, cols.end * before.stride};
    for_each_group(intersect(entries, {0, whole_slots * slot_size}), slot_size, visit);
  };
  for_each_slot({0, before.axis.local_size()},
                [&](Index slot, Index count) { yet_to_leave[slot] = count; });
  std::vector<Index> empty;
  for (Index slot = 0; slot < whole_slots; ++slot) {
    if (yet_to_leave[slot] == 0) empty.push_back(slot);
  }

  slots_of_pages_.assign(static_cast<std::size_t>(pages), none);
  for (const Range step : steps_) {
    for_each_slot(before.axis.local_range(step), [&](Index slot, Index count) {
      if ((yet_to_leave[slot] -= count) == 0) empty.push_back(slot);
    });
    for_each_group(after.axis.local_range(step), page_width_, [&](Index page, Index /*count*/) {
      if (slots_of_pages_[page] != none) return;
      if (empty.empty()) empty.push_back(first_spare_ + spares_++);
      slots_of_pages_[page] = empty.back();
      empty.pop_back();
    });
  }
}

void Paging::plan_moves() {
  const Index pages = std::ssize(slots_of_pages_);
  std::vector<Index> slots = slots_of_pages_;
  std::vector<bool> taken(static_cast<std::size_t>(pages));
  for (const Index slot : slots) {
    if (slot < pages) taken[slot] = true;
  }
  // Each page that goes home empties the home of another.
  const auto move_home = [&](Index page) {
    while (page < pages && slots[page] != page) {
      moves_.push_back({page, slots[page], page});
      page = std::exchange(slots[page], page);
    }
  };
  for (Index page = 0; page < pages; ++page) {
    if (!taken[page]) move_home(page);
  }
  // What is left are cycles, and the spare slots are empty again.
  for (Index page = 0; page < pages; ++page) {
    if (slots[page] == page) continue;
    spares_ = std::max<Index>(spares_, 1);
    moves_.push_back({page, slots[page], first_spare_});
    move_home(std::exchange(slots[page], first_spare_));
  }
}

}  // namespace meshla

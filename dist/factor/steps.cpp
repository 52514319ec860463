#include "dist/factor/steps.hpp"

namespace meshla {

std::vector<Step> plan_steps(const Tuning& tuning, const Axis& columns, Index count,
                             Index preferred) {
  const bool free = !tuning.keep_distributed;
  if (free && count <= tuning.one_rank_order && columns.processes() > 1) preferred = count;
  preferred = std::min(free ? preferred : columns.block(), tuning.widest_panel);
  const bool aggregate =
      free && columns.processes() > 1 && (2 * columns.block() < preferred || count <= preferred);

  std::vector<Step> steps;
  for (Index begin = 0; begin < count; begin = steps.back().columns.end) {
    if (aggregate) {
      const auto turn = static_cast<int>(steps.size() % columns.processes());
      steps.push_back({{begin, std::min(count, begin + preferred)},
                       (columns.owner(0) + turn) % columns.processes()});
      continue;
    }
    // The rest of a block is one panel if it is not far too wide: an extra step costs more.
    const Index rest = std::min(count, columns.block_end(begin)) - begin;
    const bool whole = free && 2 * rest <= 3 * preferred && rest <= tuning.widest_panel;
    steps.push_back(
        {{begin, begin + (whole ? rest : std::min(rest, preferred))}, columns.owner(begin)});
  }
  return steps;
}

std::vector<Step> plan_recursive_steps(const GridState& grid, const Axis& rows,
                                       const Axis& columns) {
  const Tuning& tuning = grid.tuning();
  const Index count = std::min(rows.size(), columns.size());
  const bool on_one_rank = rows.has_one_owner() && columns.has_one_owner();
  const Index most = grid.all().size() == 1 ? tuning.one_panel_order : tuning.widest_panel;
  if (on_one_rank && !tuning.keep_distributed && 0 < count && count <= most &&
      count == columns.size()) {
    return {{{0, count}, columns.owner(0)}};
  }
  const Index least = rows.processes() > 1 ? std::min(rows.block(), tuning.least_shared_panel) : 1;
  return plan_steps(tuning, columns, count, std::max(least, tuning.block(count)));
}

Index widest(const std::vector<Step>& steps) {
  Index width = 0;
  for (const Step& step : steps) width = std::max(width, step.columns.size());
  return width;
}

}  // namespace meshla

#pragma once

#include "dist/parcel.hpp"
#include "dist/transfer.hpp"

// Which rank holds which entries, before and after a transfer.
namespace meshla {

/// Calls visit(local index, global index, length) for the stretches of this rank's indices of
/// `own` that lie within one block of `other`.
template <class Visit>
void for_each_stretch(const Axis& own, const Axis& other, Visit visit) {
  const IndexMap map = own.map();
  const Index count = own.local_size();
  for (Index local = 0; local < count;) {
    const Index global = map.global(local);
    const Index length = std::min(own.block_end(global), other.block_end(global)) - global;
    visit(local, global, length);
    local += length;
  }
}

/// The usual length of such a stretch.
inline Index stretch(const Axis& a, const Axis& b) {
  const auto block = [](const Axis& axis) {
    return axis.has_one_owner() ? axis.size() : axis.block();
  };
  return std::max<Index>(std::min(block(a), block(b)), 1);
}

/// This rank's indices of `own`, sorted by the process that holds them on `other`.
inline std::vector<Selection> select_by_owner(const Axis& own, const Axis& other) {
  std::vector<Selection> selections(static_cast<std::size_t>(other.processes()));
  for_each_stretch(own, other, [&](Index local, Index global, Index length) {
    selections[other.owner(global)].add(local, length);
  });
  return selections;
}

/// The indices that this rank holds on both axes.
inline std::vector<Run> staying(const Axis& from, const Axis& to) {
  std::vector<Run> runs;
  for_each_stretch(from, to, [&](Index local, Index global, Index length) {
    if (to.owner(global) == to.self()) append(runs, {local, to.local_index(global), length});
  });
  return runs;
}

/// Which part of a matrix each rank holds.
struct Placement {
  GridShape shape;
  const Axis& rows;
  const Axis& cols;
  const Seats* seats;

  int coordinate(Over over, int rank) const {
    return over == Over::grid_rows   ? rank / shape.cols
           : over == Over::grid_cols ? rank % shape.cols
                                     : 0;
  }
  std::pair<int, int> part(int rank) const {
    if (seats != nullptr) return (*seats)[rank];
    return {coordinate(rows.over(), rank), coordinate(cols.over(), rank)};
  }

  /// The axis that is dealt out to several processes along `over`, if any.
  const Axis* axis_over(Over over) const {
    if (rows.over() == over && rows.processes() > 1) return &rows;
    return cols.over() == over && cols.processes() > 1 ? &cols : nullptr;
  }

  /// Whether one of two ranks takes from the other. Of all replicas, a rank uses the nearest.
  bool in_reach(int a, int b) const {
    const auto reaches = [&](Over over) {
      return axis_over(over) != nullptr || coordinate(over, a) == coordinate(over, b);
    };
    return seats != nullptr || (reaches(Over::grid_rows) && reaches(Over::grid_cols));
  }

  bool is_everywhere() const {
    return seats == nullptr && axis_over(Over::grid_rows) == nullptr &&
           axis_over(Over::grid_cols) == nullptr;
  }
};

/// The direction, if any, along which all ranks need the same entries and hold them among
/// themselves. Broadcasts then spare each sender a message to every rank.
inline Over broadcast_direction(const Placement& from, const Placement& to) {
  if (from.seats != nullptr || from.shape != to.shape) return Over::nothing;
  for (const Over over : {Over::grid_rows, Over::grid_cols}) {
    if (from.axis_over(over) == nullptr || to.axis_over(over) != nullptr) continue;
    const Axis* const across =
        from.axis_over(over == Over::grid_rows ? Over::grid_cols : Over::grid_rows);
    if (across == nullptr || across->aligned_with(across == &from.rows ? to.rows : to.cols))
      return over;
  }
  return Over::nothing;
}

/// The direction, if any, along which more than two ranks need entries that not all of them have.
inline Over fan_out_direction(const Placement& from, const Placement& to) {
  if (from.shape != to.shape) return Over::nothing;
  for (const Over over : {Over::grid_rows, Over::grid_cols}) {
    const Axis* const dealt = from.axis_over(over);
    if (dealt != nullptr && dealt->processes() > 2 && to.axis_over(over) == nullptr) return over;
  }
  return Over::nothing;
}

}  // namespace meshla

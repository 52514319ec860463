#pragma once

#include <vector>

#include "meshla/axis.hpp"

namespace meshla {

/// How one rank trades the columns that it holds for those that it is to hold, within one array.
///
/// Global columns travel in steps. What arrives fills pages of a few local columns, and a page
/// takes any slot of the array that departures have emptied, or else a spare slot outside it. At
/// the end the pages are moved home: page k to slot k.
class Paging {
 public:
  struct Move {
    Index page;
    Index from_slot;
    Index to_slot;
  };

  /// This rank's columns before or after, and the entries that each takes up.
  struct Columns {
    Axis axis;
    Index stride;
  };

  /// In a step no rank sends or receives more than `step_width` columns. `capacity` is in entries.
  Paging(const Columns& before, const Columns& after, Index capacity, Index step_width,
         Index page_width);

  /// The same on every rank.
  const std::vector<Range>& steps() const { return steps_; }
  Index page_width() const { return page_width_; }
  Index slot_of(Index page) const { return slots_of_pages_[page]; }
  /// Slots from this one on are the spare ones.
  Index first_spare() const { return first_spare_; }
  Index spares() const { return spares_; }
  const std::vector<Move>& moves_home() const { return moves_; }

 private:
  void place_pages(const Columns& before, const Columns& after, Index capacity);
  void plan_moves();

  std::vector<Range> steps_;
  Index page_width_;
  std::vector<Index> slots_of_pages_;
  Index first_spare_ = 0;
  Index spares_ = 0;
  std::vector<Move> moves_;
};

}  // namespace meshla

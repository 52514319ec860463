#pragma once

#include "dist/all_to_all.hpp"

namespace meshla {

/// Takes each of a rank's items to a rank of its own, in the same way for any array of that length.
/// Items arrive by sender, and each sender's in their order.
class Shuffle {
 public:
  /// destination(k) is the rank for item k. Collective, as is a call.
  template <class Destination>
  Shuffle(const GridState& grid, Index count, Destination destination)
      : grid_(&grid), starts_(grid.all().size() + 1) {
    grid.all_or_none([&] {
      places_.resize(count);
      for (Index k = 0; k < count; ++k) ++starts_[(places_[k] = destination(k)) + 1];
      std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
      std::vector<Index> next = starts_;
      for (Index& place : places_) place = next[place]++;
    });
  }

  /// Each item is `width` elements long.
  template <class Element>
  Array<Element> operator()(std::span<const Element> items, Index width = 1) const {
    Array<Element> sorted;
    grid_->all_or_none([&] { sorted.resize(items.size()); });
    for (Index k = 0; k < std::ssize(places_); ++k) {
      std::copy_n(&items[k * width], width, &sorted[places_[k] * width]);
    }
    return deal_out(*grid_, sorted.data(), starts_, width).items;
  }

  double bytes() const { return bytes_of(places_); }

 private:
  const GridState* grid_;
  std::vector<Index> starts_;
  Array<Index> places_;
};

}  // namespace meshla

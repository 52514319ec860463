#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "dist/grid_state.hpp"
#include "src/array.hpp"

namespace meshla {

/// Items in host memory, one rank's after another's.
template <class Item>
struct ByRank {
  Array<Item> items;
  /// Where each rank's begin, and then their number.
  std::vector<Index> starts;

  Range of(int rank) const { return {starts[rank], starts[rank + 1]}; }
};

/// Sends outgoing[r], a contiguous range, to rank r. `incoming` keeps its room between calls.
template <class Item, class Outgoing>
void all_to_all(const GridState& grid, const Outgoing& outgoing, ByRank<Item>& incoming) {
  const Communicator& comm = grid.all();
  std::vector<Index> counts;
  counts.reserve(outgoing.size());
  for (const auto& items : outgoing) counts.push_back(std::ssize(items));
  comm.all_to_all(counts);
  incoming.starts.assign(counts.size() + 1, 0);
  std::partial_sum(counts.begin(), counts.end(), incoming.starts.begin() + 1);
  grid.all_or_none([&] { incoming.items.resize(incoming.starts.back()); });

  Requests requests;
  for (int peer = 0; peer < comm.size(); ++peer) {
    const auto in = std::span(incoming.items).subspan(incoming.starts[peer], counts[peer]);
    const std::span<const Item> out(outgoing[peer]);
    if (peer == comm.rank()) {
      std::copy(out.begin(), out.end(), in.begin());
    } else {
      comm.start_receive(std::as_writable_bytes(in), peer, requests);
      comm.start_send(std::as_bytes(out), peer, requests);
    }
  }
  requests.wait();
}

/// Sends the items from starts[r] to starts[r + 1], each `width` elements long, to rank r.
template <class Item>
ByRank<Item> deal_out(const GridState& grid, const Item* items, std::span<const Index> starts,
                      Index width = 1) {
  std::vector<std::span<const Item>> outgoing;
  for (std::size_t rank = 0; rank + 1 < starts.size(); ++rank) {
    outgoing.emplace_back(items + starts[rank] * width, items + starts[rank + 1] * width);
  }
  ByRank<Item> incoming;
  all_to_all(grid, outgoing, incoming);
  return incoming;
}

}  // namespace meshla

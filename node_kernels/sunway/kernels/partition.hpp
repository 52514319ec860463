#pragma once

#include <array>
#include <string_view>

#include "node_kernels/sunway/kernels/layout.hpp"

namespace meshla::sunway {

/// How a panel is dealt out to the CPEs: as 64 x 1 or 8 x 8, in whole blocks or cyclically.
enum class Partition { row_blocks, row_cyclic, blocks_2d, cyclic_2d };

inline constexpr std::array all_partitions{Partition::row_blocks, Partition::row_cyclic,
                                           Partition::blocks_2d, Partition::cyclic_2d};

constexpr std::string_view name_of(Partition partition) {
  constexpr std::array names{"row-blocks", "row-cyclic", "2d-blocks", "2d-cyclic"};
  return names[static_cast<std::size_t>(partition)];
}

constexpr bool is_2d(Partition p) { return p == Partition::blocks_2d || p == Partition::cyclic_2d; }
constexpr bool is_cyclic(Partition p) {
  return p == Partition::row_cyclic || p == Partition::cyclic_2d;
}

/// The rows or the columns of a panel, dealt out in blocks to `owners`, as one of them sees them.
class Deal {
 public:
  constexpr Deal(Index size, Index block, int owners, int self)
      : size_(size),
        owners_(owners),
        self_(self),
        map_{self * block, block, 0, (owners - 1) * block} {}

  /// Rows go in whole DMA lines, or putting them back would cost several times as much.
  static constexpr Deal rows(Partition partition, Index size, Index scalar_bytes, int cpe) {
    const int owners = is_2d(partition) ? mesh_side : mesh_size;
    const Index line = line_bytes / scalar_bytes;
    return {size, is_cyclic(partition) ? line : round_up(ceil_div(size, owners), line), owners,
            is_2d(partition) ? cpe / mesh_side : cpe};
  }

  static constexpr Deal cols(Partition partition, Index size, int cpe) {
    const int owners = is_2d(partition) ? mesh_side : 1;
    return {size, is_cyclic(partition) ? 1 : ceil_div(size, owners), owners, cpe % owners};
  }

  constexpr Index size() const { return size_; }
  constexpr Index block() const { return map_.block; }
  constexpr int self() const { return self_; }
  constexpr int owner(Index i) const { return static_cast<int>(i / block() % owners_); }
  constexpr bool owns(Index i) const { return owner(i) == self_; }
  constexpr Index global(Index local) const { return map_.global(local); }
  constexpr Index local(Index i) const { return map_.count_below(i); }
  constexpr Range local(Range range) const { return {local(range.begin), local(range.end)}; }
  constexpr Index local_size() const { return local(size_); }
  /// Of the first owner, who has the most.
  constexpr Index largest_size() const { return Deal(size_, block(), owners_, 0).local_size(); }

 private:
  Index size_;
  int owners_;
  int self_;
  IndexMap map_;
};

}  // namespace meshla::sunway

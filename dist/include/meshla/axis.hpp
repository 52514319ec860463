#pragma once

#include "meshla/mask.hpp"
#include "meshla/view.hpp"

namespace meshla {

/// The direction of the grid over which an axis is dealt out.
enum class Over { grid_rows, grid_cols, nothing };

/// The row or the column indices of a matrix, dealt out in blocks to the processes along one
/// direction of the grid. Over nothing, every process holds them all.
class Axis {
 public:
  /// The place of this rank along a direction of the grid.
  struct Seat {
    Over over = Over::nothing;
    int processes = 1;
    int self = 0;
  };

  Axis(Index size, Index block, int source, Seat seat)
      : size_(size), block_(block), source_(source), seat_(seat) {}

  static Axis replicated(Index size) { return {size, std::max<Index>(size, 1), 0, {}}; }

  /// As many indices as `size`, all on one process of this axis's direction.
  Axis all_on(int process, Index size) const {
    return {size, std::max<Index>(size, 1), process, seat_};
  }

  /// The same axis as another process sees it, or with -1, a rank that is outside its grid.
  Axis seen_by(int process) const {
    Axis seen = *this;
    seen.seat_.self = process;
    return seen;
  }

  Index size() const { return size_; }
  Index block() const { return block_; }
  Over over() const { return seat_.over; }
  int processes() const { return seat_.processes; }
  int self() const { return seat_.self; }

  int owner(Index global) const {
    return static_cast<int>((source_ + (global + phase_) / block_) % seat_.processes);
  }

  /// The first index past the block that holds `global`.
  Index block_end(Index global) const {
    if (seat_.processes == 1) return size_;
    return std::min(size_, global + block_ - (global + phase_) % block_);
  }

  bool has_one_owner() const { return block_end(0) == size_; }

  IndexMap map(int process) const {
    if (process < 0) return {Mask::unbounded};
    const Index turn = (process - source_ + seat_.processes) % seat_.processes;
    const Index gap = block_ * (seat_.processes - 1);
    return turn == 0 ? IndexMap{0, block_, phase_, gap}
                     : IndexMap{turn * block_ - phase_, block_, 0, gap};
  }
  IndexMap map() const { return map(seat_.self); }

  Index local_size(int process) const { return map(process).count_below(size_); }
  Index local_size() const { return local_size(seat_.self); }
  /// No process holds more. The same on every rank.
  Index largest_local_size() const {
    return std::max(local_size(source_), local_size((source_ + 1) % seat_.processes));
  }

  Index global_index(Index local) const { return map().global(local); }
  /// On the owner of `global`.
  Index local_index(Index global) const { return map(owner(global)).count_below(global); }
  /// This rank's share of `global`, in local indices.
  Range local_range(Range global) const {
    const IndexMap own = map();
    return {own.count_below(global.begin), own.count_below(global.end)};
  }

  /// The indices in `range`, counted from 0, each on the process that holds it here.
  Axis sub(Range range) const {
    Axis part(range.size(), block_, owner(range.begin), seat_);
    part.phase_ = (range.begin + phase_) % block_;
    return part;
  }

  /// A number of consecutive indices among which no process holds more than `local_limit`.
  Index window(Index local_limit) const {
    if (block_ > local_limit) return local_limit;
    return local_limit / block_ * block_ * seat_.processes;
  }

  /// Whether the two put each index on the same ranks.
  bool aligned_with(const Axis& other) const {
    if (size_ != other.size_ || seat_.processes != other.seat_.processes) return false;
    if (seat_.processes == 1) return true;
    if (seat_.over != other.seat_.over || source_ != other.source_) return false;
    return (has_one_owner() && other.has_one_owner()) ||
           (block_ == other.block_ && phase_ == other.phase_);
  }

 private:
  Index size_;
  Index block_;
  Index phase_ = 0;  // How far into its block index 0 is.
  int source_;
  Seat seat_;
};

}  // namespace meshla

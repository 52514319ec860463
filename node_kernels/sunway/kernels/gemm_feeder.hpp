#pragma once

#include <array>
#include <span>
#include <utility>

#include "node_kernels/sunway/kernels/gemm_plan.hpp"

namespace meshla::sunway {

/// One operand of a product, as one mesh row sees a, or one mesh column b.
template <Scalar T>
struct Operand {
  Op op;
  View<const T> stored;
  bool along_depth;
  /// The rows of op(a), or columns of op(b), that these CPEs need for each block of c.
  std::span<const Range> lines;
  /// The steps of each block.
  Cuts depth;
};

/// Brings each step's piece of an operand from main memory, once, to all the CPEs that need it.
///
/// Either the CPEs take turns: each loads every eighth piece, eight steps ahead, and broadcasts it.
/// Or, where a piece would be loaded in short blocks, each loads an eighth of the lines for a whole
/// chunk of steps, and broadcasts its part of each piece. Pieces land in two slots, turn and turn
/// about; the caller's barrier at each step keeps a slot from being filled while it is in use.
///
/// Every other block takes its steps backwards, and so starts with chunks that are still at hand.
template <Scalar T>
class Feeder {
 public:
  Feeder(Cpe& cpe, const Feed& feed, const Operand<T>& operand)
      : cpe_(cpe),
        feed_(feed),
        x_(operand),
        block_steps_(x_.depth.count()),
        steps_(block_steps_ * std::ssize(x_.lines)),
        place_(feed.scope == Scope::row ? cpe.col() : cpe.row()),
        share_(feed.chunked() ? feed.share() : feed.width),
        slots_(cpe.allocate_replica<T>(feed.scope, feed.slot_entries() / 2, 2)),
        held_(cpe.allocate<T>(feed.held_entries())),
        staged_(cpe.allocate<T>(feed.staged_entries())),
        loaded_(cpe.counter()),
        relayed_{cpe.counter(), cpe.counter()},
        sent_(cpe.counter()) {
    if (!feed_.chunked()) {
      load_piece(place_);
    } else {
      plan_next_chunk(0);
      load_next_chunk(0, 1);
    }
  }

  /// Twins give each other what they have loaded, a step before it is sent. Each has half of a
  /// piece, or every other chunk.
  void relay(Index step) {
    if (!feed_.twinned || step >= steps_) return;
    if (feed_.chunked()) {
      if (stage(step)) give_twin(staged(step), step);
    } else if (my_turn(step)) {
      cpe_.wait_all(loaded_);
      give_twin(shaped(held_, step).col_block(my_depths(step)), step);
    }
  }

  void send(Index step, Counter arrived) {
    if (step < steps_ && feed_.chunked()) return send_part(step, arrived);
    if (!my_turn(step)) return;
    cpe_.wait_all(loaded_);
    if (feed_.twinned) cpe_.wait_more(relayed_[step % 2], 1);
    cpe_.broadcast(feed_.scope, shaped(held_, step), piece(step), sent_, arrived);
  }

  /// Before the step's barrier.
  void sent(Index step) {
    if (!feed_.chunked() && step % mesh_side != place_) return;
    cpe_.wait_all(sent_);
    if (!feed_.chunked()) load_piece(step + mesh_side);
  }

  /// How many broadcasts make up the piece.
  Index arrivals(Index step) const { return ceil_div(lines(step).size(), share_); }
  Range depths(Index step) const { return x_.depth.piece(position(step)); }
  /// Stored as the operand is, unless it is in panels.
  Local<T> piece(Index step) const { return shaped(slots_.column(step % 2), step); }

 private:
  /// What one of the two buffers for chunks holds.
  struct Chunk {
    Range lines;
    Range depths;
    friend bool operator==(const Chunk&, const Chunk&) = default;
  };

  bool backwards(Index step) const { return step / block_steps_ % 2 == 1; }
  Index position(Index step) const {
    return backwards(step) ? block_steps_ - 1 - step % block_steps_ : step % block_steps_;
  }
  Range lines(Index step) const { return x_.lines[step / block_steps_]; }
  bool my_turn(Index step) const {
    return !feed_.chunked() && step % mesh_side == place_ && step < steps_ && !lines(step).empty();
  }
  Range my_depths(Index step) const {
    return feed_.twinned ? slice(depths(step).size(), cpe_.row() % 2, 2)
                         : Range{0, depths(step).size()};
  }
  Range my_lines(Index step) const { return Cuts{lines(step).size(), share_}.piece(place_); }

  Local<T> shaped(const Local<T>& space, Index step) const {
    const Index width = lines(step).size();
    const Index depth = depths(step).size();
    return x_.along_depth ? space.shaped(depth, width) : space.shaped(width, depth);
  }

  void give_twin(const Local<T>& part, Index step) {
    cpe_.rma_put(part, cpe_.id() ^ mesh_side, part, sent_, relayed_[step % 2]);
  }

  void load_piece(Index step) {
    if (!my_turn(step)) return;
    const Local<T> held = shaped(held_, step);
    if (x_.along_depth)
      return cpe_.dma_get(x_.stored.block(depths(step), lines(step)), held, loaded_);
    cpe_.dma_get(x_.stored.block(lines(step), shifted(my_depths(step), depths(step).begin)),
                 held.col_block(my_depths(step)), loaded_);
  }

  bool holds(Index buffer) const { return !feed_.twinned || buffer == cpe_.row() % 2; }
  Local<T> chunk_in(Index buffer) const {
    const Chunk& chunk = chunks_[buffer];
    return held_.shaped(chunk.depths.size(), chunk.lines.size(),
                        feed_.twinned ? 0 : buffer * held_.rows() / 2);
  }

  /// The one that starts at `step`. Those of a block are nearly equal.
  void plan_next_chunk(Index step) {
    next_steps_ = {step, step};
    must_load_ = false;
    if (step >= steps_) return;
    const Index count = ceil_div(block_steps_, feed_.chunk_steps);
    const Range positions = slice(block_steps_, position(step) * count / block_steps_, count);
    const Chunk chunk{shifted(my_lines(step), lines(step).begin), x_.depth.pieces(positions)};
    next_steps_.end += positions.size();
    if (chunk != chunks_[buffer_]) next_buffer_ = 1 - buffer_;
    must_load_ = std::exchange(chunks_[next_buffer_], chunk) != chunk && holds(next_buffer_);
  }

  /// A slice at a time, so that it does not hold up the other operand's loads.
  void load_next_chunk(Index part, Index parts) {
    const Chunk& chunk = chunks_[next_buffer_];
    const Range some = slice(chunk.lines.size(), part, parts);
    if (!must_load_ || some.empty()) return;
    cpe_.dma_get(x_.stored.block(chunk.depths, shifted(some, chunk.lines.begin)),
                 chunk_in(next_buffer_).col_block(some), loaded_);
  }

  Local<T> staged(Index step) const {
    const Index skip = feed_.twinned ? step % 2 * staged_.rows() / 2 : 0;
    return feed_.in_panels ? staged_.shaped(my_lines(step).size(), depths(step).size(), skip)
                           : staged_.shaped(depths(step).size(), my_lines(step).size(), skip);
  }

  /// Copies this CPE's part of a piece out of its chunk, and returns whether it has one.
  bool stage(Index step) {
    if (step == next_steps_.begin) {
      cpe_.wait_all(loaded_);
      buffer_ = next_buffer_;
      chunk_steps_ = next_steps_;
      plan_next_chunk(chunk_steps_.end);
    }
    // Early, since main memory may be some steps behind.
    const Index parts = ceil_div(chunk_steps_.size(), 2);
    if (step - chunk_steps_.begin < parts) load_next_chunk(step - chunk_steps_.begin, parts);
    if (!holds(buffer_) || my_lines(step).empty()) return false;
    const Range rows = shifted(depths(step), -chunks_[buffer_].depths.begin);
    Tiles<T>(cpe_).copy(feed_.in_panels ? x_.op : Op::none, chunk_in(buffer_).row_block(rows),
                        staged(step));
    return true;
  }

  void send_part(Index step, Counter arrived) {
    if (!feed_.twinned) stage(step);
    const Local<T> part = staged(step);
    if (part.empty()) return;
    if (!holds(buffer_)) cpe_.wait_more(relayed_[step % 2], 1);
    const Index skip = my_lines(step).begin * depths(step).size();
    cpe_.broadcast(feed_.scope, part, piece(step).shaped(part.size(), 1, skip), sent_, arrived);
  }

  Cpe& cpe_;
  Feed feed_;
  Operand<T> x_;
  Index block_steps_;
  Index steps_;
  int place_;
  Index share_;
  Local<T> slots_;
  Local<T> held_;
  Local<T> staged_;
  Counter loaded_;
  std::array<Counter, 2> relayed_;
  Counter sent_;

  std::array<Chunk, 2> chunks_{};
  /// The buffer and the steps of the chunk that is being sent, and of the one after it.
  Index buffer_ = 0;
  Range chunk_steps_;
  Index next_buffer_ = 0;
  Range next_steps_;
  bool must_load_ = false;
};

}  // namespace meshla::sunway

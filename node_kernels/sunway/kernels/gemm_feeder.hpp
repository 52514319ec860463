#pragma once

#include <array>
#include <span>

#include "node_kernels/sunway/kernels/layout.hpp"

namespace meshla::sunway {

/// One operand of a product, as one mesh row sees a, or one mesh column b.
template <Scalar T>
struct Operand {
  View<const T> stored;
  bool along_depth;
  Scope scope;
  /// The most rows of op(a), or columns of op(b), that these CPEs need at a time.
  Index width;
  /// Those that they need for each block of c.
  std::vector<Range> lines;
  /// The steps of each block.
  Cuts depth;
  /// As in GemmPlan.
  Index chunk_steps;
  /// Whether the neighbouring mesh row needs the same lines.
  bool twinned;
};

/// Brings each step's piece of an operand from main memory, once, to all the CPEs that need it.
///
/// Either the CPEs take turns: each loads every eighth piece, eight steps ahead, and broadcasts it.
/// Or, where a piece would be loaded in short blocks, each loads an eighth of the lines for a whole
/// chunk of steps, and broadcasts its part of each piece. Pieces land in two slots, turn and turn
/// about; the caller's barrier at each step keeps a slot from being filled while it is in use.
template <Scalar T>
class Feeder {
 public:
  Feeder(Cpe& cpe, Operand<T> operand)
      : cpe_(cpe),
        x_(std::move(operand)),
        block_steps_(x_.depth.count()),
        steps_(block_steps_ * std::ssize(x_.lines)),
        place_(x_.scope == Scope::row ? cpe.col() : cpe.row()),
        share_(ceil_div(x_.width, mesh_side)),
        slots_(cpe.allocate<T>(x_.width * x_.depth.length, 2)),
        held_(chunked() ? cpe.allocate<T>(share_ * x_.chunk_steps * x_.depth.length, 2)
                        : cpe.allocate<T>(x_.width * x_.depth.length)),
        loaded_(cpe.counter()),
        relayed_(cpe.counter()),
        sent_(cpe.counter()) {
    chunked() ? load_chunk(0, 0, 1) : load_piece(place_);
  }

  /// Twins each load half of a piece, and swap halves a step before it is sent.
  void relay(Index step) {
    if (!x_.twinned || !my_turn(step)) return;
    cpe_.wait_all(loaded_);
    const Local<T> half = shaped(held_, step).col_block(my_depths(step));
    cpe_.rma_put(half, cpe_.id() ^ mesh_side, half, sent_, relayed_);
  }

  void send(Index step, Counter arrived) {
    if (step < steps_ && chunked()) return send_part(step, arrived);
    if (!my_turn(step)) return;
    cpe_.wait_all(loaded_);
    if (x_.twinned) cpe_.wait_more(relayed_, 1);
    cpe_.broadcast(x_.scope, shaped(held_, step), piece(step), sent_, arrived);
  }

  /// How many broadcasts make up the piece.
  Index arrivals(Index step) const {
    return ceil_div(lines(step).size(), chunked() ? share_ : x_.width);
  }

  /// Once the piece has arrived, and before the next is sent.
  void received(Index step) {
    if (!chunked() && step % mesh_side != place_) return;
    cpe_.wait_all(sent_);
    if (!chunked()) load_piece(step + mesh_side);
  }

  /// Stored as the operand is.
  Local<T> piece(Index step) const { return shaped(slots_.column(step % 2), step); }

 private:
  bool chunked() const { return x_.chunk_steps > 0; }
  Range lines(Index step) const { return x_.lines[step / block_steps_]; }
  Range depths(Index step) const { return x_.depth.piece(step % block_steps_); }
  bool my_turn(Index step) const {
    return !chunked() && step % mesh_side == place_ && step < steps_ && !lines(step).empty();
  }
  Range my_depths(Index step) const {
    return x_.twinned ? slice(depths(step).size(), cpe_.row() % 2, 2)
                      : Range{0, depths(step).size()};
  }
  Range my_lines(Index step) const { return Cuts{lines(step).size(), share_}.piece(place_); }

  Local<T> shaped(const Local<T>& space, Index step) const {
    const Index width = lines(step).size();
    const Index depth = depths(step).size();
    return x_.along_depth ? space.shaped(depth, width) : space.shaped(width, depth);
  }

  void load_piece(Index step) {
    if (!my_turn(step)) return;
    const Local<T> held = shaped(held_, step);
    if (x_.along_depth)
      return cpe_.dma_get(x_.stored.block(depths(step), lines(step)), held, loaded_);
    cpe_.dma_get(x_.stored.block(lines(step), shifted(my_depths(step), depths(step).begin)),
                 held.col_block(my_depths(step)), loaded_);
  }

  /// The steps of the chunk that holds `step`. Chunks do not cross blocks.
  Range chunk_of(Index step) const {
    const Index first = step / block_steps_ * block_steps_;
    return shifted(Cuts{block_steps_, x_.chunk_steps}.piece((step - first) / x_.chunk_steps),
                   first);
  }
  Range chunk_depths(Range chunk) const {
    return {depths(chunk.begin).begin, depths(chunk.end - 1).end};
  }
  Local<T> chunk_in(Index buffer, Range chunk) const {
    return held_.column(buffer).shaped(chunk_depths(chunk).size(), my_lines(chunk.begin).size());
  }

  /// A slice at a time, so that it does not hold up the other operand's loads.
  void load_chunk(Index step, Index part, Index parts) {
    if (step >= steps_) return;
    const Range chunk = chunk_of(step);
    const Range some = slice(my_lines(step).size(), part, parts);
    if (some.empty()) return;
    const Range global = shifted(some, lines(step).begin + my_lines(step).begin);
    cpe_.dma_get(x_.stored.block(chunk_depths(chunk), global),
                 chunk_in(loading_, chunk).col_block(some), loaded_);
  }

  void send_part(Index step, Counter arrived) {
    const Range chunk = chunk_of(step);
    if (step == chunk.begin) {
      cpe_.wait_all(loaded_);
      loading_ = 1 - loading_;
    }
    load_chunk(chunk.end, step - chunk.begin, chunk.size());
    if (my_lines(step).empty()) return;
    const Local<T> part = piece(step).col_block(my_lines(step));
    const Range rows = shifted(depths(step), -chunk_depths(chunk).begin);
    Tiles<T>(cpe_).copy(Op::none, chunk_in(1 - loading_, chunk).row_block(rows), part);
    cpe_.broadcast(x_.scope, part, part, sent_, arrived);
  }

  Cpe& cpe_;
  Operand<T> x_;
  Index block_steps_;
  Index steps_;
  int place_;
  Index share_;
  Local<T> slots_;
  Local<T> held_;
  /// Which of the two chunks in `held_` is being loaded.
  Index loading_ = 0;
  Counter loaded_;
  Counter relayed_;
  Counter sent_;
};

}  // namespace meshla::sunway

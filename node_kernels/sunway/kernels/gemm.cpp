// SUMMA on the mesh: each CPE keeps a tile of the product, while pieces of a are broadcast along
// the mesh rows and pieces of b down the columns. Loads, broadcasts and the traffic of c all
// overlap the arithmetic.
#include "node_kernels/sunway/kernels/gemm_feeder.hpp"
#include "node_kernels/sunway/kernels/gemm_plan.hpp"
#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

/// A block of c, by its place among the blocks.
struct Block {
  Index down;
  Index across;
};

/// The traffic of one CPE's tiles of c. While a tile's product is summed, a second buffer first
/// gives the tile before it to main memory, and then takes this tile's old entries. Both go a few
/// columns at a turn, so that the operands' loads never queue behind a whole block of c.
template <Scalar T>
class Results {
 public:
  Results(Cpe& cpe, const GemmPlan& plan, T alpha, T beta, View<T> c, const Mask& mask)
      : cpe_(cpe),
        alpha_(alpha),
        beta_(beta),
        c_(c),
        mask_(mask),
        space_(cpe.allocate<T>(plan.tile_entries())),
        early_(cpe.counter()),
        late_(cpe.counter()) {}

  /// Returns whether any of the tile is inside the mask.
  bool begin(Range rows, Range cols, Index turns) {
    const Cover covered = cover(mask_, rows, cols);
    tile_ = covered == Cover::none ? View<T>() : c_.block(rows, cols);
    tile_mask_ = mask_.from(rows.begin, cols.begin);
    // Entries outside the mask are put back as they were.
    loads_ = covered == Cover::part || (covered == Cover::all && beta_ != T(0));
    turn_ = 0;
    // The last transfers need some time to arrive.
    turns_ = turns - turns / 32;
    put_turns_ = finished_.empty() ? 0 : loads_ ? ceil_div(turns_ * 4, 7) : turns_;
    early_entries_ = 0;
    return covered != Cover::none;
  }

  void take_turn() {
    if (turn_ < put_turns_) {
      put(slice(finished_.cols(), turn_, put_turns_), 2 * turn_ < put_turns_);
    } else if (turn_ < turns_) {
      get(slice(tile_.cols(), turn_ - put_turns_, turns_ - put_turns_));
    }
    ++turn_;
  }

  void finish(const Local<T>& product) {
    if (put_turns_ == turns_) get({0, tile_.cols()});
    wait();
    finished_ = tile_;
    if (!tile_.empty()) Tiles<T>(cpe_).add(alpha_, product, beta_, local(tile_), tile_mask_);
  }

  void flush() {
    put({0, finished_.cols()}, true);
    wait();
  }

 private:
  Local<T> local(View<T> tile) const { return space_.shaped(tile.rows(), tile.cols()); }

  void wait() {
    for (const Counter counter : {early_, late_}) cpe_.wait_all(counter);
  }

  void put(Range cols, bool early) {
    if (cols.empty()) return;
    cpe_.dma_put(local(finished_).col_block(cols), finished_.col_block(cols),
                 early ? early_ : late_);
    if (early) early_entries_ = cols.end * finished_.rows();
  }

  /// The first gets take the place of the early puts, and need not wait for the late ones.
  void get(Range cols) {
    if (!loads_ || cols.empty()) return;
    if (cols.begin == 0) cpe_.wait_all(early_);
    if (cols.end * tile_.rows() > early_entries_) cpe_.wait_all(late_);
    cpe_.dma_get(tile_.col_block(cols), local(tile_).col_block(cols), early_);
  }

  Cpe& cpe_;
  T alpha_;
  T beta_;
  View<T> c_;
  const Mask& mask_;
  Local<T> space_;
  /// For the first half of the puts and for the gets, and for the other puts.
  Counter early_;
  Counter late_;
  View<T> finished_;
  View<T> tile_;
  Mask tile_mask_;
  bool loads_ = false;
  Index turn_ = 0;
  Index turns_ = 0;
  Index put_turns_ = 0;
  Index early_entries_ = 0;
};

/// Along the rows, to and fro, so that a block shares one operand with the block before it.
std::vector<Block> blocks_in_mask(const GemmPlan& plan, const Mask& mask) {
  std::vector<Block> blocks;
  for (Index i = 0; i < plan.rows.blocks; ++i) {
    for (Index turn = 0; turn < plan.cols.blocks; ++turn) {
      const Index j = i % 2 == 0 ? turn : plan.cols.blocks - 1 - turn;
      if (cover(mask, plan.rows.block(i), plan.cols.block(j)) != Cover::none)
        blocks.push_back({i, j});
    }
  }
  return blocks;
}

/// The steps on either side of the change to block k in which an operand needs no loads, since its
/// chunks are at hand.
Index steps_at_hand(const GemmPlan& plan, std::span<const Block> blocks, std::size_t k) {
  if (k == 0 || k == blocks.size()) return 0;
  if (blocks[k - 1].down == blocks[k].down) return plan.a_chunk_steps;
  return blocks[k - 1].across == blocks[k].across ? plan.b_chunk_steps : 0;
}

}  // namespace

template <Scalar T>
void MeshBlas<T>::gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta,
                       View<T> c, const Mask& mask) const {
  if (c.empty()) return;
  if (alpha == T(0) || op_cols(op_a, a) == 0) return add(0, c, beta, c, mask);
  const GemmShape shape{c.rows(),         c.cols(),     op_cols(op_a, a),
                        bytes_of<T>,      Complex<T>,   op_a != Op::none,
                        op_b == Op::none, beta != T(0), phase_of(c)};
  const GemmPlan plan = plan_gemm(shape, mesh.model(), tunes_level_2);
  const std::vector<Block> blocks = blocks_in_mask(plan, mask);
  if (blocks.empty()) return;
  const Cuts depth{shape.depth, plan.step_depth};

  mesh.launch("gemm", [&](Cpe& cpe) {
    const Range tiles_across = shifted({0, plan.fold()}, cpe.col() * plan.fold());
    std::vector<Range> a_lines;
    std::vector<Range> b_lines;
    for (const Block& block : blocks) {
      a_lines.push_back(plan.rows.piece(block.down, cpe.row() / plan.fold()));
      b_lines.push_back(plan.cols.pieces(block.across, tiles_across));
    }
    Feeder<T> left(cpe, plan.a_feed(), {op_a, a, shape.a_along_depth, a_lines, depth});
    Feeder<T> right(cpe, plan.b_feed(), {op_b, b, shape.b_along_depth, b_lines, depth});
    Results<T> results(cpe, plan, alpha, beta, c, mask);
    const Local<T> sums = cpe.allocate<T>(plan.tile_entries());
    const std::array arrived{cpe.counter(), cpe.counter()};
    Tiles<T> tiles(cpe);

    const auto send = [&](Index step) {
      left.send(step, arrived[step % 2]);
      right.send(step, arrived[step % 2]);
      left.relay(step + 1);
    };
    left.relay(0);
    send(0);

    Index step = 0;
    for (std::size_t k = 0; k < blocks.size(); ++k) {
      const Range cols =
          plan.cols.piece(blocks[k].across, tiles_across.begin + cpe.row() % plan.fold());
      const Local<T> product = sums.shaped(a_lines[k].size(), cols.size());
      // Where main memory has less to do, c takes a second turn.
      const Index head = steps_at_hand(plan, blocks, k);
      const Index tail = steps_at_hand(plan, blocks, k + 1);
      const bool wanted = results.begin(a_lines[k], cols, depth.count() + head + tail);
      for (Index s = 0; s < depth.count(); ++s, ++step) {
        results.take_turn();
        if (s < head) results.take_turn();
        if (s >= depth.count() - tail) results.take_turn();
        left.sent(step);
        right.sent(step);
        if (step > 0 || plan.fold() == 2) cpe.barrier(Scope::mesh);
        cpe.wait_more(arrived[step % 2], left.arrivals(step) + right.arrivals(step));
        send(step + 1);
        if (!wanted) continue;
        const Local<T> my_b = op_block(op_b, right.piece(step), {0, right.depths(step).size()},
                                       shifted(cols, -b_lines[k].begin));
        const T kept = s == 0 ? 0 : 1;
        if (plan.a_in_panels) {
          tiles.gemm_of_panels(left.piece(step), plan.a_feed().share(), op_b, my_b, kept, product);
        } else {
          tiles.gemm(1, op_a, left.piece(step), op_b, my_b, kept, product);
        }
      }
      results.finish(product);
    }
    results.flush();
  });
}

#define MESHLA_INSTANTIATE(T)                                                          \
  template void MeshBlas<T>::gemm(T, Op, View<const T>, Op, View<const T>, T, View<T>, \
                                  const Mask&) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

// SUMMA on the mesh: each CPE keeps a tile of the product, while pieces of a are broadcast along
// the mesh rows and pieces of b down the columns. Loads, broadcasts and the traffic of c all
// overlap the arithmetic.
#include "node_kernels/sunway/kernels/gemm_feeder.hpp"
#include "node_kernels/sunway/kernels/gemm_plan.hpp"
#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

/// A block of c, by its first tile.
struct Block {
  Index down;
  Index across;
};

/// The traffic of one CPE's tiles of c. While a tile's product is summed, a second buffer first
/// gives the tile before it to main memory, and then takes this tile's old entries. Both go a few
/// columns at a step, so that the operands' loads never queue behind a whole block of c.
template <Scalar T>
class Results {
 public:
  Results(Cpe& cpe, const GemmPlan& plan, T alpha, T beta, View<T> c, const Mask& mask)
      : cpe_(cpe),
        alpha_(alpha),
        beta_(beta),
        c_(c),
        mask_(mask),
        space_(cpe.allocate<T>(plan.rows.length * plan.cols.length)),
        moved_(cpe.counter()) {}

  /// Returns whether any of the tile is inside the mask.
  bool begin(Range rows, Range cols, Index steps) {
    const Cover covered = cover(mask_, rows, cols);
    tile_ = covered == Cover::none ? View<T>() : c_.block(rows, cols);
    tile_mask_ = mask_.from(rows.begin, cols.begin);
    // Entries outside the mask are put back as they were.
    loads_ = covered == Cover::part || (covered == Cover::all && beta_ != T(0));
    steps_ = steps;
    put_steps_ = finished_.empty() ? 0 : loads_ ? ceil_div(steps * 4, 7) : steps;
    return covered != Cover::none;
  }

  void before(Index step) {
    if (step < put_steps_) put(slice(finished_.cols(), step, put_steps_));
    if (step >= put_steps_) get(step - put_steps_, steps_ - put_steps_);
  }

  void finish(const Local<T>& product) {
    if (put_steps_ == steps_) get(0, 1);
    cpe_.wait_all(moved_);
    finished_ = tile_;
    if (!tile_.empty()) Tiles<T>(cpe_).add(alpha_, product, beta_, local(tile_), tile_mask_);
  }

  void flush() {
    put({0, finished_.cols()});
    cpe_.wait_all(moved_);
  }

 private:
  Local<T> local(View<T> tile) const { return space_.shaped(tile.rows(), tile.cols()); }

  void put(Range cols) {
    if (!cols.empty())
      cpe_.dma_put(local(finished_).col_block(cols), finished_.col_block(cols), moved_);
  }

  void get(Index part, Index parts) {
    if (!loads_) return;
    if (part == 0) cpe_.wait_all(moved_);
    const Range cols = slice(tile_.cols(), part, parts);
    if (!cols.empty()) cpe_.dma_get(tile_.col_block(cols), local(tile_).col_block(cols), moved_);
  }

  Cpe& cpe_;
  T alpha_;
  T beta_;
  View<T> c_;
  const Mask& mask_;
  Local<T> space_;
  Counter moved_;
  View<T> finished_;
  View<T> tile_;
  Mask tile_mask_;
  bool loads_ = false;
  Index steps_ = 0;
  Index put_steps_ = 0;
};

std::vector<Block> blocks_in_mask(const GemmPlan& plan, const Mask& mask) {
  std::vector<Block> blocks;
  for (Index j = 0; j < plan.cols.count(); j += plan.tiles_across()) {
    for (Index i = 0; i < plan.rows.count(); i += plan.tiles_down()) {
      const Range rows = plan.rows.pieces({i, i + plan.tiles_down()});
      const Range cols = plan.cols.pieces({j, j + plan.tiles_across()});
      if (cover(mask, rows, cols) != Cover::none) blocks.push_back({i, j});
    }
  }
  return blocks;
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
  const GemmPlan plan = plan_gemm(shape, mesh.model());
  const std::vector<Block> blocks = blocks_in_mask(plan, mask);
  if (blocks.empty()) return;
  const Cuts depth{shape.depth, plan.step_depth};

  mesh.launch("gemm", [&](Cpe& cpe) {
    const Index first_across = Index{cpe.col()} * plan.fold;
    std::vector<Range> a_lines;
    std::vector<Range> b_lines;
    for (const Block& block : blocks) {
      a_lines.push_back(plan.rows.piece(block.down + cpe.row() / plan.fold));
      b_lines.push_back(plan.cols.pieces(shifted({0, plan.fold}, block.across + first_across)));
    }
    Feeder<T> left(cpe, {a, shape.a_along_depth, Scope::row, plan.rows.length, a_lines, depth,
                         plan.a_chunk_steps, plan.fold == 2});
    Feeder<T> right(cpe, {b, shape.b_along_depth, Scope::column, plan.fold * plan.cols.length,
                          b_lines, depth, plan.b_chunk_steps, false});
    Results<T> results(cpe, plan, alpha, beta, c, mask);
    const Local<T> sums = cpe.allocate<T>(plan.rows.length * plan.cols.length);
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
      const Range cols = plan.cols.piece(blocks[k].across + first_across + cpe.row() % plan.fold);
      const Local<T> product = sums.shaped(a_lines[k].size(), cols.size());
      const bool wanted = results.begin(a_lines[k], cols, depth.count());
      for (Index s = 0; s < depth.count(); ++s, ++step) {
        results.before(s);
        if (step > 0) cpe.barrier(Scope::mesh);
        cpe.wait_more(arrived[step % 2], left.arrivals(step) + right.arrivals(step));
        left.received(step);
        right.received(step);
        send(step + 1);
        if (!wanted) continue;
        const Local<T> my_b = op_block(op_b, right.piece(step), {0, depth.piece(s).size()},
                                       shifted(cols, -b_lines[k].begin));
        tiles.gemm(1, op_a, left.piece(step), op_b, my_b, s == 0 ? 0 : 1, product);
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

#include <unordered_map>

#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

constexpr Index most_steps = 2048;
constexpr Index table_bytes = 2 * most_steps * bytes_of<Index>;

/// The rows that some swaps touch. The top ones move as whole stretches of columns, and each other
/// one entry by entry, which costs as much as some sixty rows in a stretch.
struct SwapPlan {
  Index steps = 0;
  Index top_rows = 0;
  /// Each step's partner, as Tiles::swap_rows numbers them, and then the rows below the top ones.
  std::vector<Index> table;

  Index far_rows() const { return std::ssize(table) - steps; }
};

SwapPlan plan_swaps(Pivots pivots, Index rows, Index scalar_bytes, const Model& model) {
  SwapPlan plan{pivots.count, 0, {}};
  Index reach = 0;
  Index far = 0;
  for (Index step = 0; step < pivots.count; ++step) {
    const Index partner = pivots.rows[step] - pivots.origin;
    plan.table.push_back(partner);
    if (partner != step) reach = std::max({reach, partner + 1, step + 1});
    if (partner >= pivots.count) ++far;
  }
  if (reach == 0) return {};

  const auto cycles = [&](Index length) {
    return model.get_block_cycles(length * scalar_bytes) +
           model.put_block_cycles(length * scalar_bytes, true);
  };
  const Index line = line_bytes / scalar_bytes;
  const Index all = std::min(rows, round_up(std::max(reach, pivots.count), line));
  const bool fits = all * scalar_bytes <= ldm_budget - table_bytes;
  plan.top_rows =
      fits && cycles(all) <= cycles(pivots.count) + far * cycles(1) ? all : pivots.count;

  std::unordered_map<Index, Index> places;
  for (Index step = 0; step < pivots.count; ++step) {
    const Index partner = plan.table[step];
    if (partner < plan.top_rows) continue;
    const auto [place, is_new] = places.emplace(partner, plan.top_rows + plan.far_rows());
    if (is_new) plan.table.push_back(partner);
    plan.table[step] = place->second;
  }
  return plan;
}

template <Scalar T>
void apply_swaps(Mesh& mesh, const SwapPlan& plan, Direction direction, View<T> a) {
  const Index column_bytes = (plan.top_rows + plan.far_rows()) * bytes_of<T>;
  const Index fitting = std::max<Index>(1, Index{32} * 1024 / column_bytes);
  const Cuts columns{a.cols(),
                     std::min(fitting, std::max<Index>(ceil_div(a.cols(), mesh_size), 4))};

  mesh.launch("swap_rows", [&](Cpe& cpe) {
    if (cpe.id() >= columns.count()) return;
    const Local<Index> table = cpe.allocate<Index>(std::ssize(plan.table));
    const Local<T> top_space = cpe.allocate<T>(plan.top_rows * columns.length);
    const Local<T> far_space = cpe.allocate<T>(plan.far_rows() * columns.length);
    const Counter moved = cpe.counter();
    cpe.dma_get({plan.table.data(), table.rows(), 1}, table, moved);
    if (plan.far_rows() > 0) cpe.wait_all(moved);

    for (Index i = cpe.id(); i < columns.count(); i += mesh_size) {
      const View<T> block = a.col_block(columns.piece(i));
      const Local<T> far = far_space.shaped(block.cols(), plan.far_rows());
      const View<const Index> far_rows = cpe.read(table.row_block({plan.steps, table.rows()}));
      const auto far_row = [&](Index k) {
        return block.row_block(shifted({0, 1}, far_rows(k, 0)));
      };

      const Local<T> top = load(cpe, block.row_block({0, plan.top_rows}), top_space, moved);
      for (Index k = 0; k < far.cols(); ++k) cpe.dma_get(far_row(k), far.column(k), moved);
      cpe.wait_all(moved);
      Tiles<T>(cpe).swap_rows(table.row_block({0, plan.steps}), direction, top, far);
      cpe.dma_put(top, block.row_block({0, plan.top_rows}), moved);
      for (Index k = 0; k < far.cols(); ++k) cpe.dma_put(far.column(k), far_row(k), moved);
      cpe.wait_all(moved);
    }
  });
}

}  // namespace

template <Scalar T>
void MeshBlas<T>::swap_rows(Pivots pivots, Direction direction, View<T> a) const {
  if (a.empty()) return;
  const Cuts batches{pivots.count, most_steps};
  for (Index turn = 0; turn < batches.count(); ++turn) {
    const Range steps =
        batches.piece(direction == Direction::forward ? turn : batches.count() - 1 - turn);
    const View<T> rest = a.row_block({steps.begin, a.rows()});
    const SwapPlan plan = plan_swaps(pivots.sub(steps), rest.rows(), bytes_of<T>, mesh.model());
    if (plan.steps > 0) apply_swaps(mesh, plan, direction, rest);
  }
}

#define MESHLA_INSTANTIATE(T) \
  template void MeshBlas<T>::swap_rows(Pivots, Direction, View<T>) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

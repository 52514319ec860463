#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

using recursive::Triangular;

template <Scalar T>
constexpr Index leaf_order = sizeof(T) > 8 ? 64 : 128;

/// The columns of the triangle that one CPE loads for all.
constexpr Index part_width(Index order) { return std::max<Index>(ceil_div(order, mesh_side), 8); }

/// The right-hand sides that a CPE takes at a time.
template <Scalar T>
Cuts cut_lines(Side side, View<T> b) {
  const Index order = side == Side::left ? b.rows() : b.cols();
  const Index room = (ldm_budget / bytes_of<T> - order * (order + part_width(order))) / order;
  if (side == Side::left) {
    return {b.cols(), std::min(room, round_up(ceil_div(b.cols(), mesh_size), 8))};
  }
  // Rows come in short blocks, and longer ones are worth more than having every CPE at work.
  const Index line = line_length<T>;
  return cut_rows(b, std::min(room / line * line, round_up(ceil_div(b.rows(), 16), line)));
}

/// Each CPE gets the whole triangle, by broadcast, and right-hand sides of its own.
template <Scalar T>
void with_small_triangle(Mesh& mesh, Triangular task, Side side, Triangle triangle, View<const T> a,
                         View<T> b) {
  const Cuts lines = cut_lines(side, b);
  const Cuts parts{a.cols(), part_width(a.cols())};
  const Scope scope = lines.count() <= mesh_side ? Scope::row : Scope::mesh;

  mesh.launch(task == Triangular::solve ? "trsm" : "trmm", [&](Cpe& cpe) {
    if (scope == Scope::row && cpe.row() > 0) return;
    const Local<T> matrix = cpe.allocate_replica<T>(scope, a.rows(), a.cols());
    const Local<T> part_space = cpe.allocate<T>(a.rows(), parts.length);
    const Local<T> space = cpe.allocate<T>(a.rows() * lines.length);
    const Counter own = cpe.counter();
    const Counter arrived = cpe.counter();
    const Counter moved = cpe.counter();
    const auto block = [&](Index i) {
      return side == Side::left ? b.col_block(lines.piece(i)) : b.row_block(lines.piece(i));
    };

    const Range mine = parts.piece(cpe.id());
    const Local<T> part = load(cpe, a.col_block(mine), part_space, own);
    Local<T> x = load(cpe, block(cpe.id()), space, moved);
    if (!mine.empty()) {
      cpe.wait_all(own);
      cpe.broadcast(scope, part, matrix.col_block(mine), own, arrived);
    }
    cpe.wait(arrived, parts.count());
    cpe.wait_all(own);

    Tiles<T> tiles(cpe);
    for (Index i = cpe.id(); i < lines.count(); i += mesh_size) {
      cpe.wait_all(moved);
      if (task == Triangular::solve) tiles.trsm(side, triangle, matrix, x);
      if (task == Triangular::multiply) tiles.trmm(side, triangle, matrix, x);
      cpe.dma_put(x, block(i), moved);
      cpe.wait_all(moved);
      x = load(cpe, block(i + mesh_size), space, moved);
    }
  });
}

template <Scalar T>
void with_triangle(const MeshBlas<T>& blas, Triangular task, Side side, Triangle triangle,
                   View<const T> a, View<T> b) {
  const auto small = [&](View<const T> block, View<T> x) {
    with_small_triangle(blas.mesh, task, side, triangle, block, x);
  };
  recursive::triangular<T>(blas, recursive::Leaf{leaf_order<T>, small}, task, side, triangle, a, b);
}

}  // namespace

template <Scalar T>
void MeshBlas<T>::trsm(Side side, Triangle triangle, View<const T> a, View<T> b) const {
  with_triangle(*this, Triangular::solve, side, triangle, a, b);
}

template <Scalar T>
void MeshBlas<T>::trmm(Side side, Triangle triangle, View<const T> a, View<T> b) const {
  with_triangle(*this, Triangular::multiply, side, triangle, a, b);
}

#define MESHLA_INSTANTIATE(T)                                                    \
  template void MeshBlas<T>::trsm(Side, Triangle, View<const T>, View<T>) const; \
  template void MeshBlas<T>::trmm(Side, Triangle, View<const T>, View<T>) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

#include <array>
#include <cmath>

#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

constexpr Index tile_bytes = Index{64} * 1024;

/// Each CPE folds its stretches of a column into a result, as fold(tiles, result, stretch, first
/// row). The caller combines what the CPEs return.
template <class Result, Scalar T, class Fold>
std::vector<Result> fold_column(Mesh& mesh, const char* name, View<const T> x, Fold fold) {
  const Cuts stretches{x.rows(),
                       std::clamp(ceil_div(x.rows(), mesh_size), long_block_bytes / bytes_of<T>,
                                  tile_bytes / bytes_of<T>)};
  std::vector<Result> results(std::min<Index>(stretches.count(), mesh_size));
  if (results.empty()) return results;
  mesh.launch(name, [&](Cpe& cpe) {
    if (cpe.id() >= stretches.count()) return;
    const Local<T> space = cpe.allocate<T>(stretches.length);
    const Local<Result> result = cpe.allocate<Result>(1);
    const Counter moved = cpe.counter();
    Tiles<T> tiles(cpe);
    Result so_far{};
    for (Index i = cpe.id(); i < stretches.count(); i += mesh_size) {
      const Local<T> stretch = load(cpe, x.row_block(stretches.piece(i)), space, moved);
      cpe.wait_all(moved);
      so_far = fold(tiles, so_far, stretch, stretches.piece(i).begin);
    }
    cpe.write(result)(0, 0) = so_far;
    cpe.dma_put(result, {&results[cpe.id()], 1, 1}, moved);
    cpe.wait_all(moved);
  });
  return results;
}

}  // namespace

template <Scalar T>
Candidate<T> MeshBlas<T>::largest(View<const T> x) const {
  const auto better = [](Candidate<T> a, Candidate<T> b) { return a.beats(b) ? a : b; };
  const auto fold = [&](Tiles<T>& tiles, Candidate<T> best, const Local<T>& stretch, Index first) {
    const Candidate<T> here = tiles.largest(stretch);
    return better({here.value, first + here.row}, best);
  };
  Candidate<T> best;
  for (const auto& one : fold_column<Candidate<T>>(mesh, "largest", x, fold))
    best = better(one, best);
  return best;
}

template <Scalar T>
Real<T> MeshBlas<T>::norm(View<const T> x) const {
  const auto fold = [](Tiles<T>& tiles, Real<T> norm, const Local<T>& stretch, Index /*first*/) {
    return tiles.hypotenuse(norm, tiles.norm(stretch));
  };
  Real<T> norm = 0;
  for (const Real<T> part : fold_column<Real<T>>(mesh, "norm", x, fold))
    norm = std::hypot(norm, part);
  return norm;
}

/// A CPE takes some lines, and goes along them tile by tile. The norm of two stretches of a line is
/// the same norm of their two norms.
template <Scalar T>
void MeshBlas<T>::line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                             Real<T>* norms) const {
  using R = Real<T>;
  const bool by_rows = lines == Lines::rows;
  const Index count = by_rows ? a.rows() : a.cols();
  if (count == 0) return;
  const Index unit = line_length<R>;
  const Cuts groups{count, by_rows ? std::min(round_up(ceil_div(count, 16), unit), 16 * unit)
                                   : std::min(ceil_div(count, mesh_size), unit)};
  const Cuts along{by_rows ? a.cols() : a.rows(), tile_bytes / bytes_of<T> / groups.length};

  mesh.launch("line_norms", [&](Cpe& cpe) {
    const Local<T> space = cpe.allocate<T>(groups.length * along.length);
    const Local<R> norm_space = cpe.allocate<R>(groups.length * 3);
    const Counter moved = cpe.counter();
    Tiles<R> real_tiles(cpe);
    for (Index g = cpe.id(); g < groups.count(); g += mesh_size) {
      const Range group = groups.piece(g);
      // The norms so far, those of this tile, and those of both.
      const Local<R> three = norm_space.shaped(group.size(), 3);
      real_tiles.fill(0, three.column(0));
      for (Index i = 0; i < along.count(); ++i) {
        const Range rows = by_rows ? group : along.piece(i);
        const Range cols = by_rows ? along.piece(i) : group;
        if (cover(mask, rows, cols) == Cover::none) continue;
        const Local<T> tile = load(cpe, a.block(rows, cols), space, moved);
        cpe.wait_all(moved);
        Tiles<T>(cpe).line_norms(norm, lines, tile, mask.from(rows.begin, cols.begin),
                                 three.column(1));
        real_tiles.line_norms(norm, Lines::rows, three.col_block({0, 2}), {}, three.column(2));
        real_tiles.copy(Op::none, three.column(2), three.column(0));
      }
      cpe.dma_put(three.column(0), {norms + group.begin, group.size(), 1}, moved);
      cpe.wait_all(moved);
    }
  });
}

#define MESHLA_INSTANTIATE(T)                                                                  \
  template void MeshBlas<T>::line_norms(LineNorm, Lines, View<const T>, const Mask&, Real<T>*) \
      const;                                                                                   \
  template Candidate<T> MeshBlas<T>::largest(View<const T>) const;                             \
  template Real<T> MeshBlas<T>::norm(View<const T>) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

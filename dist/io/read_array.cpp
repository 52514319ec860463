#include <algorithm>
#include <vector>

#include "dist/io/read.hpp"
#include "dist/io/rounds.hpp"
#include "dist/io/tile_stage.hpp"

namespace meshla::io {
namespace {

using formats::Symmetry;

/// The entries of `tile` that the file stores.
Mask stored_part(Symmetry symmetry, const Tile& tile) {
  if (symmetry == Symmetry::general) return {};
  const Mask triangle = symmetry == Symmetry::skew ? Mask::strictly_lower() : Mask::lower();
  return triangle.from(tile.rows.begin, tile.cols.begin);
}

Index stored_count(Symmetry symmetry, const Tile& tile) {
  const Mask stored = stored_part(symmetry, tile);
  Index count = 0;
  for (Index j = 0; j < tile.cols.size(); ++j) {
    count += stored.rows_in_column(j, tile.rows.size()).size();
  }
  return count;
}

/// Spreads out the `count` stored values at the front of a tile that starts on the diagonal, and
/// fills in the rest of its square top.
template <Scalar T>
void unpack_triangle(Symmetry symmetry, const Tile& tile, Index count, View<T> values) {
  const Mask stored = stored_part(symmetry, tile);
  for (Index j = values.cols() - 1; j >= 0; --j) {
    const Range rows = stored.rows_in_column(j, values.rows());
    for (Index i = rows.end - 1; i >= rows.begin; --i) values(i, j) = values.data()[--count];
  }
  for (Index j = 0; j < values.cols(); ++j) {
    if (symmetry == Symmetry::skew) values(j, j) = T{};
    for (Index i = 0; i < j; ++i) values(i, j) = formats::mirrored(symmetry, values(j, i));
  }
}

/// Copies the part of a tile that lies below its diagonal block to the other side.
template <Scalar T>
void scatter_mirror_image(Symmetry symmetry, TileStage<T>& stage, int worker, const Tile& tile,
                          const MatrixRef<T>& a) {
  const Range below = intersect(tile.rows, {tile.cols.end, a.rows()});
  if (below.empty()) return;
  View<T> image;
  if (a.grid().rank() == worker) {
    for (T& value : stage.values()) value = formats::mirrored(symmetry, value);
    image = stage.view(tile).row_block({below.begin - tile.rows.begin, tile.rows.size()});
  }
  stage.scatter(worker, image, Op::transpose, a.block(tile.cols, below));
}

}  // namespace

template <Scalar T>
void read_array(SharedReader& reader, const MatrixRef<T>& a) {
  const formats::Header& header = reader.header();
  const Symmetry symmetry = header.symmetry;
  const bool triangular = symmetry != Symmetry::general;
  // A file stored by rows is its transpose stored by columns.
  const Op op = header.storage == formats::Storage::by_rows ? Op::transpose : Op::none;
  const Tiling tiling(op_rows(op, a), op_cols(op, a), piece_entries(a.grid().state()));
  const int workers = reader.workers();
  TileStage<T> stage(a.grid(), workers, tiling.largest_size());

  for_each_piece({0, tiling.count()}, workers, [&](Range round) {
    std::vector<Tile> tiles;
    std::vector<Index> counts;
    for (Index k = round.begin; k < round.end; ++k) {
      Tile tile = tiling[k];
      if (triangular) tile.rows = intersect(tile.rows, {tile.cols.begin, a.rows()});
      if (tile.rows.empty()) continue;
      tiles.push_back(tile);
      counts.push_back(stored_count(symmetry, tile));
    }
    if (tiles.empty()) return;

    reader.deal(counts, [&](const formats::Piece& piece) {
      formats::decode_values(header, piece, stage.values());
    });
    for (int worker = 0; const Tile& tile : tiles) {
      if (triangular && worker == a.grid().rank() && tile.rows.begin == tile.cols.begin) {
        unpack_triangle(symmetry, tile, stored_count(symmetry, tile), stage.view(tile));
      }
      stage.scatter(worker, stage.view(tile), op, op_block(op, a, tile.rows, tile.cols));
      if (triangular) scatter_mirror_image(symmetry, stage, worker, tile, a);
      ++worker;
    }
  });
}

#define MESHLA_INSTANTIATE(T) template void read_array(SharedReader&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::io

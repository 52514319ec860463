#pragma once

#include <span>
#include <vector>

#include "dist/grid_state.hpp"
#include "dist/io/tiling.hpp"
#include "meshla/matrix.hpp"

namespace meshla::io {

/// Room for one tile in each worker's host memory, and the way from there to a distributed matrix.
template <Scalar T>
class TileStage {
 public:
  /// Collective, as are `scatter` and `collect`.
  TileStage(const Grid& grid, int workers, Index capacity) : grid_(grid) {
    grid.all_or_none([&] {
      if (grid.rank() >= workers) return;
      host_.resize(static_cast<std::size_t>(capacity));
      backend_ = grid.backend().allocate(host_.size() * sizeof(T));
    });
  }
  TileStage(const TileStage&) = delete;
  TileStage& operator=(const TileStage&) = delete;
  ~TileStage() { queue().finish(); }

  /// This worker's tile, column by column.
  std::span<T> values() { return host_; }
  View<T> view(const Tile& tile) { return {host_.data(), tile.rows.size(), tile.cols.size()}; }

  /// to = op(from), where `from` is a block of the tile of `worker`, and is read only there.
  void scatter(int worker, View<const T> from, Op op, const MatrixRef<T>& to) {
    const MatrixRef<T> staged = staged_on(worker, op_rows(op, to), op_cols(op, to));
    queue().upload(from, staged.local());
    redistribute(staged, to, op);
  }

  /// Makes `from` the tile of `worker`.
  void collect(const ConstMatrixRef<T>& from, int worker) {
    const MatrixRef<T> staged = staged_on(worker, from.rows(), from.cols());
    redistribute(from, staged);
    const View<T> own = staged.local();
    queue().download(own, View(host_.data(), own.rows(), own.cols()));
  }

 private:
  Queue& queue() const { return grid_.state().lane().queue; }

  MatrixRef<T> staged_on(int worker, Index rows, Index cols) const {
    const auto axis = [&](Over over, Index size, int process) {
      return Axis(size, std::max<Index>(size, 1), process, grid_.state().seat(over));
    };
    const Axis row_axis = axis(Over::grid_rows, rows, worker / grid_.shape().cols);
    const Axis col_axis = axis(Over::grid_cols, cols, worker % grid_.shape().cols);
    return {
        grid_, row_axis, col_axis,
        View(reinterpret_cast<T*>(backend_.get()), row_axis.local_size(), col_axis.local_size())};
  }

  Grid grid_;
  std::vector<T> host_;
  Memory backend_;
};

}  // namespace meshla::io

#pragma once

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"
#include "src/fail.hpp"

namespace meshla {

/// The life of a public call: its operands are on one grid, it has its workspace before the first
/// message, and its work is done when it returns.
class Call {
 public:
  /// `workspace` is in bytes, beyond the standing pieces, and the same on every rank.
  explicit Call(const Grid& grid, Index workspace = 0)
      : lane_(reserved(grid.state(), workspace)), temporaries_(lane_) {}

  Lane& lane() const { return lane_; }
  void finish() const { lane_.queue.finish(); }

 private:
  static Lane& reserved(GridState& grid, Index workspace) {
    grid.reserve(workspace);
    return grid.lane();
  }

  Lane& lane_;
  Temporaries temporaries_;
};

template <class First, class... Others>
void require_one_grid(const First& first, const Others&... others) {
  require(((first.grid() == others.grid()) && ...),
          "the matrices are on different grids; redistribute them to one");
}

template <Scalar T>
void require_square(const ConstMatrixRef<T>& a, std::string_view task) {
  require(a.rows() == a.cols(), "{} needs a square matrix, not {} x {}", task, a.rows(), a.cols());
}

inline void require_pivots(std::span<const Index> pivots, Index rows) {
  for (Index step = 0; step < std::ssize(pivots); ++step) {
    require(step <= pivots[step] && pivots[step] < rows,
            "pivot {} is {}, but must be from {} to {}", step, pivots[step], step, rows - 1);
  }
}

/// For b on the `side` of a square operator of this order.
template <Scalar T>
void require_fit(Index order, Side side, const ConstMatrixRef<T>& b) {
  require((side == Side::left ? b.rows() : b.cols()) == order,
          "a matrix of order {} does not fit on the {} of a {} x {} one", order,
          side == Side::left ? "left" : "right", b.rows(), b.cols());
}

}  // namespace meshla

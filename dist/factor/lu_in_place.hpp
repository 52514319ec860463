#pragma once

#include <array>
#include <cmath>

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

namespace meshla {

/// LU of a few tall columns whose rows stay on their ranks. Each column takes one exchange, in
/// which every rank offers its best row, so that all know the pivot row and both halves of the
/// swap.
template <Scalar T>
class LuInPlace {
 public:
  static constexpr Index most_columns = 16;

  /// The scalars of scratch memory that it takes.
  static Index workspace(const Axis& rows) { return rows.largest_local_size() + 256; }

  LuInPlace(Lane& lane, const MatrixRef<T>& a)
      : lane_(lane),
        kernels_(lane.kernels<T>()),
        ranks_(a.grid().state().along(a.row_axis().over())),
        rows_(a.row_axis()),
        local_(a.local()),
        trial_(lane.scratch.take<T>(local_.rows(), 1)),
        small_(lane.scratch.take<T>(most_columns, 1)),
        indices_(lane.upload(std::span<const Index>(std::array<Index, 2>{}))) {}

  /// Left-looking, as Kernels::lu.
  void factor(Pivoting pivoting, Pivots pivots, Breakdown breakdown) {
    const Index n = local_.cols();
    std::array<Index, most_columns> chosen{};
    for (Index j = 0; j < n; ++j) {
      update_column(j);
      const std::vector<Offer> offers = ranks_.all_gather(make_offer(pivoting, j));
      const Row& displaced = offers[rows_.owner(j)].diagonal;
      const auto [row, entries] = choose(offers, {j, displaced});
      chosen[j] = pivots.origin + row;

      Row& u = top_[j] = entries;
      for (Index p = 0; p < j; ++p) {
        for (Index c = j + 1; c < n; ++c) u[c] -= u[p] * top_[p][c];
      }
      put_row(row, displaced);
      put_row(j, u);
      divide_column(j, breakdown);
    }
    lane_.queue.upload({chosen.data(), n, 1}, View(pivots.rows, n, 1));
  }

 private:
  using Row = std::array<T, most_columns>;
  struct Candidate {
    Index row = -1;
    Row entries{};
  };
  struct Offer {
    Candidate best;
    /// The row that the pivot row will replace, from its owner.
    Row diagonal{};
  };

  View<T> below(Index first, Range columns) const {
    return local_.block(rows_.local_range({first, rows_.size()}), columns);
  }

  void update_column(Index j) {
    if (j == 0) return;
    Row weights{};
    for (Index p = 0; p < j; ++p) weights[p] = top_[p][j];
    lane_.queue.upload({weights.data(), j, 1}, small_.row_block({0, j}));
    kernels_.gemm(-1, Op::none, below(j, {0, j}), Op::none, small_.row_block({0, j}), 1,
                  below(j, {j, j + 1}), {});
  }

  Offer make_offer(Pivoting pivoting, Index j) {
    Offer offer;
    if (rows_.owner(j) == rows_.self()) offer.diagonal = get_row(rows_.local_index(j));
    const View<T> column = below(j, {j, j + 1});
    if (pivoting == Pivoting::none || column.empty()) return offer;
    // The backend's own search, by factoring a copy of the column.
    const View<T> copy = trial_.row_block({0, column.rows()});
    kernels_.copy(Op::none, column, copy, {});
    kernels_.lu(Pivoting::partial, copy, {indices_, 1, 0}, {indices_ + 1, 0});
    Index local = 0;
    lane_.queue.download(View(indices_, 1, 1), View(&local, 1, 1));
    local += local_.rows() - column.rows();
    offer.best = {rows_.global_index(local), get_row(local)};
    return offer;
  }

  /// The first row with the largest |re| + |im|. A NaN never wins.
  static Candidate choose(const std::vector<Offer>& offers, Candidate best) {
    const auto size = [j = best.row](const Candidate& candidate) {
      const Real<T> sum =
          std::abs(std::real(candidate.entries[j])) + std::abs(std::imag(candidate.entries[j]));
      return std::isnan(sum) ? 0 : sum;
    };
    for (const Offer& offer : offers) {
      if (offer.best.row < 0 || size(offer.best) < size(best)) continue;
      if (size(offer.best) > size(best) || offer.best.row < best.row) best = offer.best;
    }
    return best;
  }

  void divide_column(Index j, Breakdown breakdown) {
    const View<T> pivot = small_.row_block({0, 1});
    lane_.queue.upload({&top_[j][j], 1, 1}, pivot);
    if (top_[j][j] == T(0)) {
      kernels_.lu(Pivoting::none, pivot, {indices_, 1, 0}, breakdown.from(j));
    } else {
      kernels_.trsm(Side::right, {Uplo::upper}, pivot, below(j + 1, {j, j + 1}));
    }
  }

  Row get_row(Index local) const {
    Row row{};
    lane_.queue.download(local_.row_block({local, local + 1}), View(row.data(), 1, local_.cols()));
    return row;
  }

  void put_row(Index global, const Row& row) const {
    if (rows_.owner(global) != rows_.self()) return;
    const Index local = rows_.local_index(global);
    lane_.queue.upload({row.data(), 1, local_.cols()}, local_.row_block({local, local + 1}));
  }

  Lane& lane_;
  Kernels<T>& kernels_;
  const Communicator& ranks_;
  Axis rows_;
  View<T> local_;
  View<T> trial_;
  View<T> small_;
  /// The pivot and the breakdown of a trial.
  Index* indices_;
  /// The finished rows, on every rank.
  std::array<Row, most_columns> top_{};
};

}  // namespace meshla

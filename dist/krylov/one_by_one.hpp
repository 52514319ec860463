#pragma once

#include "dist/solver/report.hpp"
#include "dist/sparse/limits.hpp"
#include "dist/sparse/state.hpp"
#include "meshla/krylov.hpp"

namespace meshla {

/// An ensemble saves indices, calls and messages, but its samples share the cache, and its padding
/// costs as much as they do. docs/sparse-speed.md has the measurements.
template <Scalar T>
bool is_faster_one_by_one(const SparseMatrix<T>& a, const SolverOptions& options) {
  // Incomplete factors are applied a row at a time, so only an ensemble fills SIMD lanes there.
  if (a.samples() == 1 || options.preconditioner == Preconditioner::ilu) return false;
  const Grid& grid = a.grid();
  const auto total = [&](Index own) { return grid.state().all().all_reduced(Reduce::sum, own); };
  constexpr Index vectors = 6;
  const Index width = a.state().width();
  const Index bytes_per_thread =
      (a.entries() + vectors * a.rows()) * width * Index{sizeof(T)} / total(grid.threads());
  // What the last level of cache holds. The tile is vast on a backend that has none.
  const Index cache_bytes = 512 * grid.tuning().cached_tile;

  // Between nodes, a small ensemble saves more in messages than it wastes on padding.
  const bool one_node = grid.state().node().size() == grid.size();
  if (4 * a.samples() <= 3 * width) return bytes_per_thread > cache_bytes / (one_node ? 32 : 1);
  return bytes_per_thread > cache_bytes &&
         2 * total(a.state().pattern().inner.regular_entries()) > a.entries();
}

/// Solves for the samples of an ensemble in turn, in one single matrix with one solver.
template <Scalar T>
class OneByOne {
 public:
  OneByOne(SparseMatrix<T> ensemble, const SolverOptions& options)
      : ensemble_(std::move(ensemble)),
        a_(std::make_shared<SparseState<T>>(ensemble_.state(), SamePattern{})),
        b_(a_.make_y()),
        x_(a_.make_x()) {
    with_sample(0, [&] { solver_.emplace(a_, options); });
  }

  /// As KrylovSolver's.
  std::vector<Report> solve(const Vector<T>& b, Vector<T>& x, double spare_bytes) {
    const double start = MPI_Wtime();
    require_fit(ensemble_, x, b);
    Queue& queue = a_.grid().backend().queue();
    Kernels<T>& kernels = queue.kernels<T>();
    std::vector<Report> reports;
    for (Index s = 0; s < ensemble_.samples(); ++s) {
      const View<T> own_x = x.local().row_block({s, s + 1});
      with_sample(s, [&] {
        kernels.copy(Op::transpose, b.local().row_block({s, s + 1}), flat(b_.local()), {});
        kernels.copy(Op::transpose, own_x, flat(x_.local()), {});
        reports.push_back(std::move(solver_->solve(b_, x_, spare_bytes).front()));
      });
      kernels.copy(Op::transpose, flat(x_.local()), own_x, {});
    }
    queue.finish();
    const double seconds = seconds_since(start, a_.grid());
    for (Report& report : reports) report.seconds = seconds;
    return reports;
  }

  double bytes_held() const {
    const double shared = a_.state().pattern().bytes();
    const auto vectors = static_cast<double>((b_.local().size() + x_.local().size()) * sizeof(T));
    return ensemble_.bytes_held() + solver_->bytes_held() - shared + vectors;
  }

 private:
  /// Runs `work` with that sample in the single matrix, and names it in an error.
  template <class Work>
  void with_sample(Index sample, Work work) {
    const std::pair wanted(ensemble_.state().version(), sample);
    if (loaded_ != wanted) {
      loaded_.reset();
      a_.state().take_sample(ensemble_.state(), sample);
      a_.state().upload();
      loaded_ = wanted;
    }
    try {
      work();
    } catch (const Error& error) {
      fail(error.kind(), "sample {} of {}: {}", sample + 1, ensemble_.samples(), error.what());
    }
  }

  SparseMatrix<T> ensemble_;
  SparseMatrix<T> a_;
  /// The version of the ensemble's values, and the sample, that `a_` has.
  std::optional<std::pair<Index, Index>> loaded_;
  Vector<T> b_;
  Vector<T> x_;
  std::optional<KrylovSolver<T>> solver_;
};

}  // namespace meshla

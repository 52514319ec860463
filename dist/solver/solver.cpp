#include "meshla/solver.hpp"

#include "dist/solver/direct_solver.hpp"
#include "dist/solver/largest.hpp"
#include "dist/solver/report.hpp"
#include "dist/sparse/dense.hpp"
#include "dist/sparse/dense_rows.hpp"
#include "meshla/krylov.hpp"

namespace meshla {
namespace {

/// Makes `worst` the report for its own right-hand sides and the next one too.
void merge(Report& worst, Report next) {
  const double residual = larger(*worst.relative_residual, *next.relative_residual);
  const double error = larger(*worst.backward_error, *next.backward_error);
  if (next.fallbacks.empty()) next.fallbacks = worst.fallbacks;
  if (!next.ok() || *next.iterations > *worst.iterations) {
    worst = std::move(next);
  } else {
    worst.fallbacks = std::move(next.fallbacks);
  }
  worst.relative_residual = residual;
  worst.backward_error = error;
}

}  // namespace

/// Holds a Krylov solver, or a direct one, which takes over for good once it has done better.
template <Scalar T>
class Solver<T>::State {
 public:
  State(Matrix<T> a, const SolverOptions& options)
      : rows(a.rows()), cols(a.cols()), options_(options) {
    if (!is_iterative(options.method)) {
      direct_.emplace(std::move(a), options);
      return;
    }
    const double start = MPI_Wtime();
    prepare_krylov(adopt_rows(a.grid(), cols, nonzero_rows<T>(a), {}), start);
  }

  State(SparseMatrix<T> a, const SolverOptions& options)
      : rows(a.rows()), cols(a.cols()), options_(options) {
    require(a.samples() == 1, "an ensemble needs a KrylovSolver");
    if (is_iterative(options.method) || (options.method == Method::automatic && rows == cols)) {
      prepare_krylov(std::move(a), MPI_Wtime());
    } else {
      direct_.emplace(a.to_dense(), options);
    }
  }

  const Report& report() const { return direct_ ? direct_->report() : prepared_; }
  double bytes_held() const { return direct_ ? direct_->bytes_held() : krylov_->bytes_held(); }

  Solution<T> solve(const ConstMatrixRef<T>& b, double spare_bytes) {
    if (direct_) return direct_->solve(b);
    const double start = MPI_Wtime();
    Solution<T> solution = iterate(b, spare_bytes);
    if (!solution.x && options_.method == Method::automatic &&
        turn_direct(solution.report, b, spare_bytes)) {
      std::vector<double> history = std::move(solution.report.history);
      solution = direct_->solve(b);
      solution.report.history = std::move(history);
      // If that failed too, the fault may lie with this b alone.
      if (solution.x) {
        krylov_.reset();
        sparse_.reset();
      } else {
        direct_.reset();
      }
    }
    solution.report.seconds = seconds_since(start, b.grid());
    return solution;
  }

  const Index rows;
  const Index cols;

 private:
  void prepare_krylov(SparseMatrix<T> a, double start) {
    krylov_.emplace(sparse_.emplace(std::move(a)), options_);
    prepared_ = {.method = options_.method, .seconds = seconds_since(start, sparse_->grid())};
  }

  double on_all_ranks(double bytes) const {
    return sparse_->grid().state().all().all_reduced(Reduce::sum, bytes);
  }

  /// Takes from `spare_bytes` what the Krylov solver gains on the way.
  Solution<T> iterate(const ConstMatrixRef<T>& b, double& spare_bytes) {
    require_rhs_for(*sparse_, b);
    Matrix<T> x(b.grid(), cols, b.cols(), layout_of(b));
    Report worst{
        .method = options_.method, .backward_error = 0, .iterations = 0, .relative_residual = 0};
    Vector<T> rhs = sparse_->make_y();
    Vector<T> solution = sparse_->make_x();
    DenseRows<T> rows_of_b(b, rhs);
    DenseRows<T> rows_of_x(x, solution);
    for (Index j = 0; j < b.cols() && worst.ok(); ++j) {
      rows_of_b.to_vector(b.col_block({j, j + 1}), rhs);
      if (j > 0) set_to_zero(solution);
      const double held = krylov_->bytes_held();
      Report report = std::move(krylov_->solve(rhs, solution, spare_bytes).front());
      if (spare_bytes != no_limit) spare_bytes -= on_all_ranks(krylov_->bytes_held() - held);
      if (j == 0) worst = report;
      merge(worst, std::move(report));
      rows_of_x.from_vector(solution, x.col_block({j, j + 1}));
    }
    if (!worst.ok()) return {std::nullopt, std::move(worst)};
    return {std::move(x), std::move(worst)};
  }

  /// If there is no room for that, the report says so, and the Krylov solver stays.
  bool turn_direct(Report& failed, const ConstMatrixRef<T>& b, double spare_bytes) {
    constexpr std::string_view method = "a dense solve";
    if (const double kept = on_all_ranks(local_bytes(b.grid(), rows, cols, 0));
        kept > spare_bytes) {
      failed.message += no_room_for(method, kept, spare_bytes);
      return false;
    }
    try {
      b.grid().require_memory(local_bytes(b.grid(), rows, cols, b.cols()), method);
    } catch (const Error& refusal) {
      failed.message += fmt::format("; {}", refusal.what());
      return false;
    }
    direct_.emplace(sparse_->to_dense(), options_, fallbacks_after(failed));
    return true;
  }

  SolverOptions options_;
  std::optional<SparseMatrix<T>> sparse_;
  std::optional<KrylovSolver<T>> krylov_;
  Report prepared_;
  std::optional<DirectSolver<T>> direct_;
};

template <Scalar T>
Solver<T>::Solver(Matrix<T> a, const SolverOptions& options)
    : state_(std::make_unique<State>(std::move(a), options)) {}

template <Scalar T>
Solver<T>::Solver(SparseMatrix<T> a, const SolverOptions& options)
    : state_(std::make_unique<State>(std::move(a), options)) {}

template <Scalar T>
Solver<T>::Solver(Solver&&) noexcept = default;
template <Scalar T>
Solver<T>& Solver<T>::operator=(Solver&&) noexcept = default;
template <Scalar T>
Solver<T>::~Solver() = default;

template <Scalar T>
double Solver<T>::local_bytes(const Grid& grid, Index m, Index n, Index rhs_count,
                              const Layout& layout) {
  const auto bytes = [&](Index rows, Index cols) {
    return Matrix<T>::local_bytes(grid, rows, cols, layout);
  };
  const double copy =
      m < n ? Matrix<T>::local_bytes(grid, n, m, ScaledFactors<T>::adjoint_layout(layout))
            : bytes(m, n);
  const Index batch = std::min(rhs_count, Residual<T>::most_columns);
  // A batch's x, its correction, and the copy that a solve works in.
  const double refinement =
      3 * bytes(std::max(m, n), batch) +
      Residual<T>::local_bytes(static_cast<double>(m) / grid.shape().rows,
                               static_cast<double>(n) / grid.shape().cols, batch);
  return bytes(m, n) + copy + bytes(m, rhs_count) + bytes(n, rhs_count) + refinement;
}

template <Scalar T>
Index Solver<T>::rows() const {
  return state_->rows;
}

template <Scalar T>
Index Solver<T>::cols() const {
  return state_->cols;
}

template <Scalar T>
double Solver<T>::bytes_held() const {
  return state_->bytes_held();
}

template <Scalar T>
const Report& Solver<T>::report() const {
  return state_->report();
}

template <Scalar T>
Solution<T> Solver<T>::solve(const ConstMatrixRef<T>& b, double spare_bytes) {
  return state_->solve(b, spare_bytes);
}

#define INSTANTIATE(T) template class Solver<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

#include "meshla/solver.hpp"

#include <array>
#include <cmath>

#include "dist/call.hpp"
#include "dist/solver/hermitian.hpp"
#include "dist/solver/largest.hpp"
#include "dist/solver/residual.hpp"
#include "dist/solver/scaled_factors.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla {
namespace {

constexpr int most_refinements = 5;

double seconds_since(double start, const Grid& grid) {
  return grid.state().all().all_reduced(Reduce::max, MPI_Wtime() - start);
}

template <Scalar T>
void require_finite(const ConstMatrixRef<T>& a, std::string_view name) {
  require(std::isfinite(norm(Norm::max, a)), "the {} has an entry that is NaN or overflows", name);
}

template <Scalar T>
void require_rhs_for(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& b) {
  require_one_grid(a, b);
  require(b.rows() == a.rows(), "the matrix is {} x {}, but the right-hand side has {} rows",
          a.rows(), a.cols(), b.rows());
}

// The first method to try. Overwrites `work`.
template <Scalar T>
Method choose_method(const ConstMatrixRef<T>& a, Method asked, const MatrixRef<T>& work) {
  if (a.rows() != a.cols() || asked == Method::qr) return Method::qr;
  if (asked == Method::lu) return asked;

  const std::vector<Real<T>> diagonal = real_diagonal(a);
  const auto hermitian = [&] { return is_hermitian(a, symmetric_scaling<T>(diagonal), work); };
  if (asked == Method::cholesky) {
    require(hermitian(), "cholesky needs a symmetric (Hermitian) matrix, and this one is not");
    return asked;
  }
  const bool positive = std::all_of(diagonal.begin(), diagonal.end(), [](auto d) { return d > 0; });
  return positive && hermitian() ? Method::cholesky : Method::lu;
}

// What Method::automatic tries after a failure that may be the method's and not the matrix's.
std::optional<Method> fallback_after(const Report& report) {
  if (report.status == Status::not_positive_definite) return Method::lu;
  const bool unstable = report.status == Status::inaccurate || report.status == Status::breakdown;
  return unstable && report.method != Method::qr ? std::optional(Method::qr) : std::nullopt;
}

}  // namespace

std::string_view to_string(Method method) {
  constexpr std::array names{"auto", "lu", "cholesky", "qr"};
  return names.at(static_cast<std::size_t>(method));
}

std::string_view to_string(Status status) {
  constexpr std::array names{"ok",        "singular",  "not_positive_definite", "rank_deficient",
                             "breakdown", "inaccurate"};
  return names.at(static_cast<std::size_t>(status));
}

template <Scalar T>
class Solver<T>::State {
 public:
  State(Matrix<T> a, const SolverOptions& options) : a_(std::move(a)), options_(options) {
    const double start = MPI_Wtime();
    const bool any_shape = options.method == Method::automatic || options.method == Method::qr;
    if (!any_shape) require_square(a_, to_string(options.method));
    norm_ = reference_norm(a_);
    if (!std::isfinite(norm_)) require_finite(a_, "matrix");

    Matrix<T> storage = ScaledFactors<T>::make_storage(a_);
    const Method method = choose_method(a_, options.method, storage);
    factor(method, std::move(storage), {});
    while (fall_back(report_)) {
    }
    report_.seconds = seconds_since(start, a_.grid());
  }

  const Matrix<T>& matrix() const { return a_; }
  const Report& report() const { return report_; }

  Solution<T> solve(const ConstMatrixRef<T>& b) {
    const double start = MPI_Wtime();
    require_rhs_for(a_, b);
    require_finite(b, "right-hand side");
    Solution<T> solution = solve_and_check(b);
    if (report_.ok() && fall_back(solution.report)) solution = solve_and_check(b);
    solution.report.seconds = seconds_since(start, a_.grid());
    return solution;
  }

 private:
  void factor(Method method, Matrix<T> storage, std::vector<std::string> fallbacks) {
    logger().debug("factoring {} x {} by {}", a_.rows(), a_.cols(), to_string(method));
    // What later solves report if this throws, and leaves no factors.
    report_.status = Status::breakdown;
    report_.message = "an error stopped the factorization";
    const double seconds = report_.seconds;
    report_ = factors_.emplace(a_, method, options_.pivoting, std::move(storage)).verdict();
    report_.fallbacks = std::move(fallbacks);
    report_.seconds = seconds;
  }

  // Factors again, in the same storage, if another method may succeed where `failed` did not.
  bool fall_back(const Report& failed) {
    const std::optional<Method> next = fallback_after(failed);
    if (options_.method != Method::automatic || !next) return false;
    std::vector<std::string> fallbacks = failed.fallbacks;
    fallbacks.push_back(fmt::format("{}: {}", to_string(failed.method), failed.message));
    logger().info("giving up {}", fallbacks.back());
    factor(*next, std::move(*factors_).release(), std::move(fallbacks));
    return true;
  }

  Solution<T> solve_and_check(const ConstMatrixRef<T>& b) const {
    Report report = report_;
    if (!report.ok()) return {std::nullopt, report};

    Matrix<T> x(a_.grid(), a_.cols(), b.cols(), layout_of(b));
    double error = 0;
    double residual_norm = 0;
    for_each_piece({0, b.cols()}, Residual<T>::most_columns, [&](Range columns) {
      for (const ColumnErrors& column :
           solve_and_refine(b.col_block(columns), x.col_block(columns), report.refinements)) {
        error = larger(error, column.backward);
        residual_norm = larger(residual_norm, column.residual_norm);
      }
    });
    report.backward_error = error;
    if (a_.rows() != a_.cols()) report.residual_norm = residual_norm;

    const double bound = backward_error_bound<T>(a_.cols());
    if (error <= bound) return {std::move(x), report};
    report.status = Status::inaccurate;
    report.message = std::isfinite(error)
                         ? fmt::format("the backward error {:.1e} exceeds {:.1e}", error, bound)
                         : "the solution or its residual overflows";
    return {std::nullopt, report};
  }

  // Each column stops on its own, so that its answer does not depend on the others.
  std::vector<ColumnErrors> solve_and_refine(const ConstMatrixRef<T>& b, const MatrixRef<T>& result,
                                             int& most_steps) const {
    Residual<T> residual(a_, norm_, b.cols());
    redistribute(b, residual.vectors());
    const Matrix<T> x = factors_->solve(residual.vectors());

    std::vector<double> goals(b.cols(), std::numeric_limits<double>::max());
    for (int step = 0;; ++step) {
      std::vector<ColumnErrors> errors = residual.measure(x, b);
      Scaling<T> going_on;
      for (std::size_t j = 0; j < errors.size(); ++j) {
        const double error = errors[j].to_refine;
        const bool refine = error > epsilon<T> && error <= goals[j];
        goals[j] = refine ? error / 2 : 0;
        going_on.cols.push_back(refine ? 1 : 0);
      }
      logger().debug("after {} refinements, the first column has the error {:.1e}", step,
                     errors.front().to_refine);
      if (step == most_refinements || largest(going_on.cols) == 0) {
        most_steps = std::max(most_steps, step);
        redistribute(x, result);
        return errors;
      }
      scale(going_on, residual.vectors());
      add(1, factors_->solve(residual.vectors()), 1, x);
    }
  }

  Matrix<T> a_;
  SolverOptions options_;
  Real<T> norm_ = 0;
  std::optional<ScaledFactors<T>> factors_;
  Report report_;
};

template <Scalar T>
Solver<T>::Solver(Matrix<T> a, const SolverOptions& options)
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
ConstMatrixRef<T> Solver<T>::matrix() const {
  return state_->matrix();
}

template <Scalar T>
const Report& Solver<T>::report() const {
  return state_->report();
}

template <Scalar T>
Solution<T> Solver<T>::solve(const ConstMatrixRef<T>& b) {
  return state_->solve(b);
}

template <Scalar T>
double backward_error(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x,
                      const ConstMatrixRef<T>& b) {
  require_rhs_for(a, b);
  require(x.rows() == a.cols() && x.cols() == b.cols(), "x must be {} x {}, not {} x {}", a.cols(),
          b.cols(), x.rows(), x.cols());
  const Real<T> a_norm = reference_norm(a);
  double worst = 0;
  for_each_piece({0, b.cols()}, Residual<T>::most_columns, [&](Range columns) {
    Residual<T> residual(a, a_norm, columns.size());
    for (const ColumnErrors& column :
         residual.measure(x.col_block(columns), b.col_block(columns))) {
      worst = larger(worst, column.backward);
    }
  });
  return worst;
}

#define INSTANTIATE(T)                                                               \
  template class Solver<T>;                                                          \
  template double backward_error(const ConstMatrixRef<T>&, const ConstMatrixRef<T>&, \
                                 const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

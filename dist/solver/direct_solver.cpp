#include "dist/solver/direct_solver.hpp"

#include <cmath>

#include "dist/solver/hermitian.hpp"
#include "dist/solver/largest.hpp"
#include "dist/solver/report.hpp"
#include "meshla/blas.hpp"
#include "meshla/norms.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla {
namespace {

constexpr int most_refinements = 5;

template <Scalar T>
void require_finite(const ConstMatrixRef<T>& a, std::string_view name) {
  require(std::isfinite(norm(Norm::max, a)), "the {} has an entry that is NaN or overflows", name);
}

// The first method to try.
template <Scalar T>
Method choose_method(const ConstMatrixRef<T>& a, Method asked) {
  if (a.rows() != a.cols() || asked == Method::qr) return Method::qr;
  if (asked == Method::lu) return asked;

  const std::vector<Real<T>> diagonal = real_diagonal(a);
  const auto hermitian = [&] { return is_hermitian(a, symmetric_scaling<T>(diagonal)); };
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

template <Scalar T>
DirectSolver<T>::DirectSolver(Matrix<T> a, const SolverOptions& options,
                              std::vector<std::string> fallbacks)
    : a_(std::move(a)), options_(options) {
  const double start = MPI_Wtime();
  require(has_lower_precision || !options.mixed_precision,
          "mixed precision needs a matrix in double precision");
  const bool any_shape = options.method == Method::automatic || options.method == Method::qr;
  if (!any_shape) require_square(a_, to_string(options.method));
  norm_ = reference_norm(a_);
  if (!std::isfinite(norm_)) require_finite(a_, "matrix");

  first_method_ = choose_method(a_, options.method);
  if (options.mixed_precision && first_method_ == Method::qr) {
    fallbacks.emplace_back("mixed precision: it is for LU and Cholesky alone");
  }
  factor(first_method_, options.mixed_precision && first_method_ != Method::qr,
         std::move(fallbacks));
  report_.seconds = seconds_since(start, a_.grid());
}

template <Scalar T>
double DirectSolver<T>::bytes_held() const {
  return Solver<T>::local_bytes(a_.grid(), a_.rows(), a_.cols(), 0, layout_of(a_));
}

template <Scalar T>
Solution<T> DirectSolver<T>::solve(const ConstMatrixRef<T>& b) {
  const double start = MPI_Wtime();
  require_rhs_for(a_, b);
  require_finite(b, "right-hand side");
  Solution<T> solution = solve_and_check(b);
  const Report before = report_;
  while (report_.ok() && fall_back(solution.report)) solution = solve_and_check(b);
  // No method could solve for this b, so later ones should not pay for a slower method.
  if (!solution.x && report_.ok() && report_.fallbacks != before.fallbacks) {
    factor(before.method, before.mixed_precision, before.fallbacks);
  }
  solution.report.seconds = seconds_since(start, a_.grid());
  return solution;
}

// Goes on to other methods for as long as one fails and another may succeed.
template <Scalar T>
void DirectSolver<T>::factor(Method method, bool mixed, std::vector<std::string> fallbacks) {
  logger().debug("factoring {} x {} by {}", a_.rows(), a_.cols(), to_string(method));
  // What later solves report if this throws, and leaves no factors.
  report_.status = Status::breakdown;
  report_.message = "an error stopped the factorization";
  const double seconds = report_.seconds;
  mixed_.reset();
  if (!mixed) {
    Matrix<T> storage =
        factors_ ? std::move(*factors_).release() : ScaledFactors<T>::make_storage(a_);
    report_ = factors_.emplace(a_, method, options_.pivoting, std::move(storage)).verdict();
  } else if constexpr (has_lower_precision) {
    factors_.reset();
    report_ = mixed_.emplace(a_, norm_, method, options_.pivoting).verdict();
  }
  report_.fallbacks = std::move(fallbacks);
  report_.seconds = seconds;
  fall_back(report_);
}

template <Scalar T>
bool DirectSolver<T>::fall_back(const Report& failed) {
  if (failed.ok()) return false;
  const std::optional<Method> next =
      options_.method == Method::automatic ? fallback_after(failed) : std::nullopt;
  if (failed.mixed_precision && next != Method::lu) {
    factor(first_method_, false, fallbacks_after(failed));
    return true;
  }
  if (next) factor(*next, failed.mixed_precision, fallbacks_after(failed));
  return next.has_value();
}

template <Scalar T>
Solution<T> DirectSolver<T>::solve_and_check(const ConstMatrixRef<T>& b) const {
  Report report = report_;
  if (!report.ok()) return {std::nullopt, report};

  Matrix<T> x(a_.grid(), a_.cols(), b.cols(), layout_of(b));
  double error = 0;
  double residual_norm = 0;
  bool refined = true;
  for_each_piece({0, b.cols()}, Residual<T>::most_columns, [&](Range columns) {
    if (!refined) return;
    const Refinement<T> solved = solve_and_refine(b.col_block(columns));
    redistribute(solved.x(), x.col_block(columns));
    report.refinements = std::max(report.refinements, solved.steps());
    if constexpr (has_lower_precision) refined = !mixed_ || mixed_->is_accurate(solved);
    for (const ColumnErrors& column : solved.errors()) {
      error = larger(error, column.backward);
      residual_norm = larger(residual_norm, column.residual_norm);
    }
  });
  report.backward_error = error;
  if (a_.rows() != a_.cols()) report.residual_norm = residual_norm;

  const double bound = backward_error_bound<T>(a_.cols());
  if (error <= bound && refined) return {std::move(x), report};
  report.status = Status::inaccurate;
  report.message = !refined ? fmt::format("refinement stalls at a backward error of {:.1e}", error)
                   : std::isfinite(error)
                       ? fmt::format("the backward error {:.1e} exceeds {:.1e}", error, bound)
                       : "the solution or its residual overflows";
  return {std::nullopt, report};
}

template <Scalar T>
Refinement<T> DirectSolver<T>::solve_and_refine(const ConstMatrixRef<T>& b) const {
  if constexpr (has_lower_precision) {
    if (mixed_) return mixed_->solve(b);
  }
  const auto inverse = [&](const MatrixRef<T>& r) { return factors_->solve(r); };
  Refinement<T> solved(a_, norm_, b, inverse);
  solved.run(inverse, most_refinements);
  return solved;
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
  template class DirectSolver<T>;                                                    \
  template double backward_error(const ConstMatrixRef<T>&, const ConstMatrixRef<T>&, \
                                 const ConstMatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

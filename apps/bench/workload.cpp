#include "apps/bench/workload.hpp"

#include <cmath>

#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/generators.hpp"
#include "meshla/norms.hpp"

namespace meshla::bench {
namespace {

enum Seed : std::uint64_t { seed_of_a = default_seed, seed_of_b, seed_of_c, seed_of_probe };

Mask other_triangle(Uplo uplo) {
  return uplo == Uplo::lower ? Mask::strictly_upper() : Mask::strictly_lower();
}

bool overwrites_a(const Problem& problem) {
  const Job job = problem.traits().job;
  return problem.factors_a() || job == Job::inverse || job == Job::q;
}

template <Scalar T>
void generate_matrix(const Problem& problem, const MatrixRef<T>& a) {
  const Basis basis = problem.traits().basis;
  if (basis != Basis::cholesky && basis != Basis::triangle) return fill_random(a, seed_of_a);
  fill_spd(a, seed_of_a);
  if (basis == Basis::triangle) fill<T>(0, a, other_triangle(problem.uplo));
}

template <Scalar T>
void generate_b_and_c(const Workload<T>& work) {
  fill_random(work.b, seed_of_b);
  if (work.problem.routine != Routine::syrk) return fill_random(work.c, seed_of_c);
  fill_spd(work.c, seed_of_c);
}

template <Scalar T>
void factor(Workload<T>& work) {
  const Basis basis = work.problem.traits().basis;
  if (basis == Basis::lu) work.pivots = factor_lu(work.a).pivots;
  if (basis == Basis::cholesky) factor_cholesky(work.a, work.problem.uplo);
  if (basis == Basis::qr) work.tau = factor_qr(work.a);
}

// The random vector that `a` is tested on. It is the same on any grid.
template <Scalar T>
Matrix<T> probe_for(const ConstMatrixRef<T>& a, Op op = Op::none) {
  Matrix<T> x(a.grid(), op_cols(op, a), 1, layout_of(a));
  fill_random(x, seed_of_probe);
  return x;
}

template <Scalar T>
Matrix<T> times(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x, Op op = Op::none) {
  Matrix<T> y(a.grid(), op_rows(op, a), 1, layout_of(a));
  multiply<T>(1, op, a, Op::none, x, 0, y);
  return y;
}

// U x, with as many rows as `factors`, of which only the part below the diagonal is left. Taking
// that part's product from the whole one's saves a copy of the matrix.
template <Scalar T>
Matrix<T> upper_times(const MatrixRef<T>& factors, const ConstMatrixRef<T>& x) {
  Matrix<T> y = times(factors, x);
  fill<T>(0, factors, Mask::upper());
  multiply<T>(-1, Op::none, factors, Op::none, x, 1, y);
  return y;
}

// H x, for the Hermitian matrix that has one triangle in `h`, which is destroyed.
template <Scalar T>
Matrix<T> hermitian_times(Uplo uplo, const MatrixRef<T>& h, const ConstMatrixRef<T>& x) {
  fill<T>(0, h, other_triangle(uplo));
  Matrix<T> y = times(h, x);
  fill<T>(0, h, Mask::diagonal());
  multiply<T>(1, Op::adjoint, h, Op::none, x, 1, y);
  return y;
}

// The product of the factors and x. It destroys them.
template <Scalar T>
Matrix<T> factors_times(const Workload<T>& work, const ConstMatrixRef<T>& x) {
  if (work.problem.routine == Routine::cholesky) {
    const bool lower = work.problem.uplo == Uplo::lower;
    fill<T>(0, work.a, other_triangle(work.problem.uplo));
    const Matrix<T> half = times(work.a, x, lower ? Op::adjoint : Op::none);
    return times(work.a, half, lower ? Op::none : Op::adjoint);
  }
  Matrix<T> ux = upper_times(work.a, x);
  if (work.problem.routine == Routine::qr) {
    apply_q<T>(Side::left, Op::none, work.a, work.tau, ux);
    return ux;
  }
  const Range steps{0, std::ssize(work.pivots)};
  fill<T>(1, work.a, Mask::diagonal());
  Matrix<T> y = times(work.a.col_block(steps), ux.row_block(steps));
  swap_rows(work.pivots, Direction::backward, y);
  return y;
}

// What the result makes of its probe. It may destroy the result.
template <Scalar T>
Matrix<T> probe_result(const Workload<T>& work) {
  const Problem& problem = work.problem;
  switch (problem.traits().job) {
    case Job::factors:
      return factors_times(work, probe_for(work.a));
    case Job::solution:
      return times(work.b.row_block({0, problem.n}), probe_for(work.b));
    case Job::inverse:
      // LAPACK's method bounds X A - I, so the inverse is probed from the left.
      if (problem.routine != Routine::potri) return times(work.a, probe_for(work.a), Op::adjoint);
      return hermitian_times(problem.uplo, work.a, probe_for(work.a));
    case Job::q:
      return times(work.a, probe_for(work.a));
    case Job::product_with_q:
    case Job::copy:
      return times(work.b, probe_for(work.b));
    case Job::product:
      return times(work.c, probe_for(work.c));
    case Job::hermitian_product:
      return hermitian_times(problem.uplo, work.c, probe_for(work.c));
  }
  throw std::logic_error("unknown job");
}

// The expected norm of a x, for a random x with the norm of this one. Unlike the actual norm, it is
// never small by chance.
template <Scalar T>
double typical_norm(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x) {
  return norm(Norm::frobenius, a) * norm(Norm::frobenius, x) / std::sqrt(x.rows());
}

// The relative size of y - op(a) x, which replaces y.
template <Scalar T>
double misfit(const MatrixRef<T>& y, const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x,
              Op op = Op::none, double other_terms = 0) {
  multiply<T>(-1, op, a, Op::none, x, 1, y);
  return norm(Norm::frobenius, y) / (typical_norm(a, x) + other_terms);
}

// A least-squares solution leaves a residual that is orthogonal to the columns of A.
template <Scalar T>
double error_of_solution(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x,
                         const MatrixRef<T>& b) {
  const double size = typical_norm(a, x) + norm(Norm::frobenius, b);
  const double error = misfit(b, a, x);
  if (a.rows() == a.cols()) return error;
  return norm(Norm::frobenius, times(a, b, Op::adjoint)) * std::sqrt(a.cols()) /
         (norm(Norm::frobenius, a) * size);
}

// Compares y with op(Q) x, and overwrites x.
template <Scalar T>
double misfit_with_q(const Workload<T>& work, const ConstMatrixRef<T>& y, Op op,
                     const MatrixRef<T>& x) {
  const double size = norm(Norm::frobenius, x);
  apply_q<T>(Side::left, op, work.a, work.tau, x);
  add<T>(-1, y, 1, x);
  return norm(Norm::frobenius, x) / size;
}

// Compares y = probe_result(work) with the input.
template <Scalar T>
double relative_error(const Workload<T>& work, const MatrixRef<T>& y) {
  const Matrix<T>& a = work.matrix();
  const Job job = work.problem.traits().job;
  switch (job) {
    case Job::factors:
      return misfit(y, a, probe_for(a));
    case Job::solution:
      return error_of_solution(a, y, times(work.b, probe_for(work.b)));
    case Job::inverse:
      return misfit(probe_for(a), a, y, Op::adjoint);
    case Job::q: {
      const Matrix<T> x = probe_for(a, Op::adjoint);
      fill<T>(0, x.row_block({a.cols(), a.rows()}));
      return misfit_with_q(work, y, Op::none, x);
    }
    case Job::product_with_q:
      return misfit_with_q(work, y, Op::adjoint, times(work.b, probe_for(work.b)));
    case Job::product:
    case Job::hermitian_product: {
      const Matrix<T> x = probe_for(work.c);
      multiply<T>(-1, Op::none, work.c, Op::none, x, 1, y);
      const Matrix<T> right = job == Job::product ? times(work.b, x) : times(a, x, Op::adjoint);
      return misfit(y, a, right, Op::none, typical_norm(work.c, x));
    }
    case Job::copy: {
      const Op op = work.problem.routine == Routine::tran ? Op::transpose : Op::none;
      const Matrix<T> beside_a(a.grid(), y.rows(), 1, layout_of(a));
      redistribute(y, beside_a);
      return misfit(beside_a, a, probe_for(a, op), op);
    }
  }
  throw std::logic_error("unknown job");
}

struct Shapes {
  using Shape = std::pair<Index, Index>;
  Shape a;
  Shape b{};
  Shape c{};
};

Shapes shapes_of(const Problem& problem) {
  const Index m = problem.m;
  const Index n = problem.n;
  const Index k = problem.k;
  if (problem.routine == Routine::gemm) return {{m, k}, {k, n}, {m, n}};
  if (problem.routine == Routine::syrk) return {{n, k}, {}, {n, n}};
  if (problem.routine == Routine::gemr2d) return {{m, n}, {m, n}};
  if (problem.routine == Routine::tran) return {{m, n}, {n, m}};
  return {{m, n}, {k == 0 ? 0 : m, k}};
}

}  // namespace

template <Scalar T>
Workload<T>::Workload(const Problem& to_solve, const Allocate& allocate, const Workload* factored,
                      const Allocate& allocate_b)
    : problem(to_solve),
      a(std::apply(allocate, shapes_of(problem).a)),
      b(std::apply(allocate_b ? allocate_b : allocate, shapes_of(problem).b)),
      c(std::apply(allocate, shapes_of(problem).c)) {
  generate_matrix(problem, a);
  generate_b_and_c(*this);
  const bool takes_factors = problem.traits().takes_factors;
  if (takes_factors) unfactored = clone(a);
  if (factored != nullptr) {
    redistribute<T>(factored->a, a);
    pivots = factored->pivots;
    tau = factored->tau;
  } else if (takes_factors) {
    factor(*this);
  }
  const Backend& backend = a.grid().backend();
  const bool has_spare_device_memory =
      !backend.host_accessible() && a.grid().size() == 1 &&
      2 * a.local().size() * sizeof(T) <= backend.available_memory();
  if (overwrites_a(problem) && (takes_factors || has_spare_device_memory)) kept = clone(a);
}

template <Scalar T>
double Workload<T>::check_and_reset() {
  const Matrix<T> y = probe_result(*this);
  if (kept) {
    redistribute<T>(*kept, a);
  } else if (overwrites_a(problem)) {
    generate_matrix(problem, a);
  }
  generate_b_and_c(*this);
  const double error = relative_error(*this, y);

  // The error of a sum grows with the root of its length; that of LU, with the number of steps.
  const bool has_growth = problem.traits().basis == Basis::lu && !is_refined;
  const double allowed = 16 + std::sqrt(std::max(a.rows(), a.cols())) +
                         static_cast<double>(has_growth ? std::min(a.rows(), a.cols()) : 0);
  return error / (allowed * epsilon<T>);
}

#define INSTANTIATE(T) template struct Workload<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::bench

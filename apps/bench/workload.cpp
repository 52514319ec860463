#include "apps/bench/workload.hpp"

#include <cmath>

#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/generators.hpp"
#include "meshla/norms.hpp"

namespace meshla::bench {
namespace {

enum Seed : std::uint64_t { seed_of_a = default_seed, seed_of_b, seed_of_c, seed_of_probe };

template <Scalar T>
void generate(Workload<T>& work) {
  if (work.kept) {
    redistribute<T>(*work.kept, work.a);
  } else if (work.problem.routine == Routine::cholesky) {
    fill_spd(work.a, seed_of_a);
  } else {
    fill_random(work.a, seed_of_a);
  }
  fill_random(work.b, seed_of_b);
  fill_random(work.c, seed_of_c);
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

// What the result makes of x. It may destroy the result.
template <Scalar T>
Matrix<T> result_times(Workload<T>& work, const ConstMatrixRef<T>& x) {
  switch (work.problem.routine) {
    case Routine::lu: {
      const Range steps{0, std::ssize(work.pivots)};
      const Matrix<T> ux = upper_times(work.a, x);
      fill<T>(1, work.a, Mask::diagonal());
      Matrix<T> y = times(work.a.col_block(steps), ux.row_block(steps));
      swap_rows(work.pivots, Direction::backward, y);
      return y;
    }
    case Routine::cholesky: {
      const bool lower = work.problem.uplo == Uplo::lower;
      fill<T>(0, work.a, lower ? Mask::strictly_upper() : Mask::strictly_lower());
      const Matrix<T> half = times(work.a, x, lower ? Op::adjoint : Op::none);
      return times(work.a, half, lower ? Op::none : Op::adjoint);
    }
    case Routine::qr: {
      Matrix<T> y = upper_times(work.a, x);
      apply_q<T>(Side::left, Op::none, work.a, work.tau, y);
      return y;
    }
    case Routine::solve:
      return times(work.b, x);
    case Routine::gemm:
      return times(work.c, x);
  }
  throw std::logic_error("unknown routine");
}

// The expected norm of a x, for a random x with the norm of this one. Unlike the actual norm, it is
// never small by chance.
template <Scalar T>
double typical_norm(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x) {
  return norm(Norm::frobenius, a) * norm(Norm::frobenius, x) / std::sqrt(x.rows());
}

// Compares y = result_times(x) with the input.
template <Scalar T>
double relative_error(const Workload<T>& work, const ConstMatrixRef<T>& x, const MatrixRef<T>& y) {
  const auto error = [](const MatrixRef<T>& rest, const ConstMatrixRef<T>& a,
                        const ConstMatrixRef<T>& operand, double other_terms) {
    multiply<T>(-1, Op::none, a, Op::none, operand, 1, rest);
    return norm(Norm::frobenius, rest) / (typical_norm(a, operand) + other_terms);
  };
  if (work.problem.routine == Routine::solve) return error(times(work.b, x), work.a, y, 0);
  if (work.problem.routine != Routine::gemm) return error(y, work.a, x, 0);
  multiply<T>(-1, Op::none, work.c, Op::none, x, 1, y);
  return error(y, work.a, times(work.b, x), typical_norm(work.c, x));
}

template <Scalar T>
Matrix<T> allocate_if(bool needed, const typename Workload<T>::Allocate& allocate, Index rows,
                      Index cols) {
  return needed ? allocate(rows, cols) : allocate(0, 0);
}

}  // namespace

template <Scalar T>
Workload<T>::Workload(const Problem& to_solve, const Allocate& allocate)
    : problem(to_solve),
      a(allocate(problem.m, problem.routine == Routine::gemm ? problem.k : problem.n)),
      b(allocate_if<T>(!problem.is_factorization(), allocate, a.cols(),
                       problem.routine == Routine::gemm ? problem.n : problem.k)),
      c(allocate_if<T>(problem.routine == Routine::gemm, allocate, problem.m, problem.n)) {
  generate(*this);
  const Backend& backend = a.grid().backend();
  if (backend.host_accessible() || a.grid().size() > 1) return;
  if (2 * a.local().size() * sizeof(T) > backend.available_memory()) return;
  kept = allocate(a.rows(), a.cols());
  redistribute<T>(a, *kept);
}

template <Scalar T>
double Workload<T>::check_and_reset() {
  Matrix<T> x(a.grid(), problem.routine == Routine::solve ? problem.k : problem.n, 1, layout_of(a));
  fill_random(x, seed_of_probe);
  const Matrix<T> y = result_times(*this, x);
  generate(*this);
  const double error = relative_error(*this, x, y);

  // The error of a sum grows with the root of its length; that of LU, with the number of steps.
  const bool has_lu = problem.routine == Routine::lu || problem.routine == Routine::solve;
  const double allowed = 16 + std::sqrt(std::max(a.rows(), a.cols())) +
                         static_cast<double>(has_lu ? std::min(a.rows(), a.cols()) : 0);
  return error / (allowed * epsilon<T>);
}

#define INSTANTIATE(T) template struct Workload<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::bench

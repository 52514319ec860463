#include <algorithm>

#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/factor.hpp"

namespace meshla::validate {
namespace {

template <Scalar T>
struct Lu {
  Matrix<T> factors;
  std::vector<Index> pivots;
};

template <Scalar T>
Lu<T> factor_by_scalapack(const Trial<T>& trial) {
  Matrix<T> factors = trial.copy(trial.a());
  reference::LocalPivots pivots = trial.scalapack().local_pivots(factors);
  trial.scalapack().factor_lu(factors, pivots);
  return {std::move(factors), trial.scalapack().global_pivots(trial.a(), pivots)};
}

template <Scalar T>
Lu<T> factor_by_meshla(const Trial<T>& trial) {
  std::vector<Index> pivots;
  Matrix<T> factors = trial.on_meshla(trial.a(), [&](auto& a) { pivots = factor_lu(a).pivots; });
  return {std::move(factors), std::move(pivots)};
}

template <Scalar T>
double count_impossible_pivots(const Lu<T>& lu) {
  const Index steps = std::min(lu.factors.rows(), lu.factors.cols());
  Index count = std::abs(std::ssize(lu.pivots) - steps);
  for (Index j = 0; j < std::ssize(lu.pivots); ++j) {
    count += lu.pivots[j] < j || lu.pivots[j] >= lu.factors.rows() ? 1 : 0;
  }
  // The ranks must agree on whether to go on, even if they were given different pivots.
  return static_cast<double>(lu.factors.grid().state().all().all_reduced(Reduce::max, count));
}

template <Scalar T>
double factorization_error(const Trial<T>& trial, const Lu<T>& lu) {
  const Range steps{0, std::ssize(lu.pivots)};
  const Matrix<T> lower = trial.copy(lu.factors.col_block(steps), Mask::strictly_lower());
  change_entries(lower, Mask::diagonal(), [](T) { return T{1}; });
  const Matrix<T> upper = trial.copy(lu.factors.row_block(steps), Mask::upper());
  const Matrix<T> permuted = trial.copy(trial.a());
  reference::LocalPivots pivots = trial.scalapack().local_pivots(permuted, lu.pivots);
  trial.scalapack().swap_rows(pivots, permuted);
  return trial.product_error(permuted, Op::none, lower, Op::none, upper);
}

// Partial pivoting keeps |L| within 1, or within sqrt(2) where it goes by |re| + |im|.
template <Scalar T>
double count_large_multipliers(const Lu<T>& lu) {
  const Wide limit = (Complex<T> ? 2 : 1) * (1 + 16 * epsilon<T>);
  return count_entries(lu.factors, Mask::strictly_lower(),
                       [&](T x) { return squared_magnitude(x) > limit; });
}

// Whether rounding alone could have made another row the pivot of this step.
template <Scalar T>
bool is_near_tie(const Lu<T>& lu, Index step) {
  const auto size = [](T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  const std::vector<T> column =
      gather(lu.factors.block({step, lu.factors.rows()}, {step, step + 1}));
  const double near = (1 - (16.0 + step) * epsilon<T>)*size(column.front());
  return std::any_of(column.begin() + 1, column.end(),
                     [&](T multiplier) { return size(multiplier * column.front()) >= near; });
}

// After a tie the two eliminations part for good, and rightly so.
template <Scalar T>
double count_unequal_pivots(const Lu<T>& ours, const Lu<T>& theirs) {
  const Index steps = std::ssize(ours.pivots);
  Index first = steps;
  Index count = 0;
  for (Index j = 0; j < steps; ++j) {
    if (ours.pivots[j] == theirs.pivots[j]) continue;
    first = std::min(first, j);
    ++count;
  }
  const Communicator& ranks = theirs.factors.grid().state().all();
  first = ranks.all_reduced(Reduce::min, first);
  if (first == steps || is_near_tie(theirs, first)) return 0;
  return static_cast<double>(ranks.all_reduced(Reduce::max, count));
}

template <Scalar T>
void check_solves(Trial<T>& trial, const Lu<T>& ours, const Lu<T>& theirs) {
  if (has_zero_on_diagonal(ours.factors) || has_zero_on_diagonal(theirs.factors)) {
    return trial.skip("no solves: U has a zero on its diagonal");
  }
  const auto by_scalapack = [&](const Lu<T>& lu, const MatrixRef<T>& x) {
    reference::LocalPivots pivots = trial.scalapack().local_pivots(lu.factors, lu.pivots);
    trial.scalapack().solve_lu(lu.factors, pivots, x);
  };
  trial.judge_solves(
      trial.a(), [&](auto& x) { by_scalapack(theirs, x); }, [&](auto& x) { by_scalapack(ours, x); },
      [&](auto& x) { solve_lu(Op::none, trial.upload(theirs.factors), theirs.pivots, x); });
}

}  // namespace

template <Scalar T>
void check_lu(Trial<T>& trial) {
  const Lu<T> theirs = factor_by_scalapack(trial);
  if (count_impossible_pivots(theirs) != 0)
    return trial.skip("ScaLAPACK's pivots are out of range");
  const double their_error = factorization_error(trial, theirs);

  trial.for_each_schedule([&] {
    const Lu<T> ours = factor_by_meshla(trial);
    if (const double impossible = count_impossible_pivots(ours); impossible != 0) {
      return trial.expect_none("pivots out of range", impossible);
    }
    trial.judge("PA - LU", factorization_error(trial, ours), their_error);
    const double large = count_large_multipliers(ours);
    trial.expect_none("multipliers too large", large, count_large_multipliers(theirs));
    if (trial.is_generated())
      trial.expect_none("unequal pivots", count_unequal_pivots(ours, theirs));

    if (trial.a().rows() == trial.a().cols()) {
      check_solves(trial, ours, theirs);
    } else if (!trial.is_generated()) {
      trial.skip("no solves: the matrix is not square");
    }
  });
}

#define INSTANTIATE(T) template void check_lu(Trial<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

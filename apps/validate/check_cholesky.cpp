#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/factor.hpp"

namespace meshla::validate {
namespace {

template <Scalar T>
bool is_hermitian(const Trial<T>& trial) {
  if (trial.a().rows() != trial.a().cols()) return false;
  const Matrix<T> difference = trial.copy(trial.a());
  trial.scalapack().add(-1, Op::adjoint, trial.a(), 1, difference);
  return relative(frobenius(difference), frobenius(trial.a())) <= epsilon<T>;
}

// Whether ScaLAPACK still gets through with the diagonal lowered by more than rounding can do.
template <Scalar T>
bool is_safely_definite(const Trial<T>& trial, Uplo uplo) {
  const Matrix<T> lowered = trial.copy(trial.a());
  const Real<T> factor = 1 - static_cast<Real<T>>(16 + lowered.rows()) * epsilon<T>;
  change_entries(lowered, Mask::diagonal(), [&](T x) { return factor * x; });
  return !trial.scalapack().factor_cholesky(lowered, uplo);
}

template <Scalar T>
double factorization_error(const Trial<T>& trial, Uplo uplo, const ConstMatrixRef<T>& stored) {
  const Matrix<T> factor = trial.copy(stored, Mask::triangle(uplo));
  const bool lower = uplo == Uplo::lower;
  return trial.product_error(trial.copy(trial.a()), lower ? Op::none : Op::adjoint, factor,
                             lower ? Op::adjoint : Op::none, factor);
}

template <Scalar T>
void check_triangle(Trial<T>& trial, Uplo uplo) {
  const bool lower = uplo == Uplo::lower;
  const Mask other_triangle = lower ? Mask::strictly_upper() : Mask::strictly_lower();
  const Matrix<T> theirs = trial.copy(trial.a());
  const bool they_broke_down = trial.scalapack().factor_cholesky(theirs, uplo).has_value();
  const double their_error = they_broke_down ? 0 : factorization_error(trial, uplo, theirs);

  trial.set_variant(lower ? "lower" : "upper");
  trial.for_each_schedule([&] {
    bool we_broke_down = false;
    const Matrix<T> ours = trial.on_meshla(
        trial.a(), [&](auto& a) { we_broke_down = factor_cholesky(a, uplo).has_value(); });
    if (we_broke_down && !they_broke_down && is_safely_definite(trial, uplo)) {
      return trial.expect_none("false breakdown", 1);
    }
    // A factor that meshla vouches for must be right, whatever ScaLAPACK says.
    if (!we_broke_down) {
      trial.judge(lower ? "A - L L^H" : "A - U^H U", factorization_error(trial, uplo, ours),
                  their_error);
      const double changed = count_differences(ours, trial.a(), other_triangle);
      trial.expect_none("other triangle changed", changed,
                        count_differences(theirs, trial.a(), other_triangle));
    }
    if (we_broke_down || they_broke_down) {
      return trial.skip("the matrix is not positive definite to working precision");
    }
    trial.judge_solves(
        trial.a(), [&](auto& x) { trial.scalapack().solve_cholesky(uplo, theirs, x); },
        [&](auto& x) { trial.scalapack().solve_cholesky(uplo, ours, x); },
        [&](auto& x) { solve_cholesky(uplo, trial.upload(theirs), x); });
  });
}

}  // namespace

template <Scalar T>
void check_cholesky(Trial<T>& trial) {
  if (!is_hermitian(trial)) return trial.skip("the matrix is not Hermitian");
  for (const Uplo uplo : {Uplo::lower, Uplo::upper}) check_triangle(trial, uplo);
}

#define INSTANTIATE(T) template void check_cholesky(Trial<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"

namespace meshla::validate {
namespace {

template <Scalar T>
struct Qr {
  Matrix<T> factors;
  std::vector<T> tau;

  Range steps() const { return {0, std::min(factors.rows(), factors.cols())}; }
};

struct Errors {
  double factorization = 0;
  double orthogonality = 0;
};

template <Scalar T>
Qr<T> factor_by_scalapack(const Trial<T>& trial) {
  Matrix<T> factors = trial.copy(trial.a());
  reference::LocalTau<T> tau = trial.scalapack().local_tau(factors);
  trial.scalapack().factor_qr(factors, tau);
  return {std::move(factors), trial.scalapack().global_tau(trial.a(), tau)};
}

template <Scalar T>
Qr<T> factor_by_meshla(const Trial<T>& trial) {
  std::vector<T> tau;
  Matrix<T> factors = trial.on_meshla(trial.a(), [&](auto& a) { tau = factor_qr(a); });
  return {std::move(factors), std::move(tau)};
}

template <Scalar T>
Errors measure(const Trial<T>& trial, const Qr<T>& qr) {
  const Matrix<T> q = trial.copy(qr.factors.col_block(qr.steps()));
  trial.scalapack().form_q(q, trial.scalapack().local_tau(qr.factors, qr.tau));
  const Matrix<T> r = trial.copy(qr.factors.row_block(qr.steps()), Mask::upper());
  const Matrix<T> identity = trial.scalapack().matrix(q.cols(), q.cols());
  change_entries(identity, Mask::diagonal(), [](T) { return T{1}; });
  return {trial.product_error(trial.copy(trial.a()), Op::none, q, Op::none, r),
          trial.product_error(identity, Op::adjoint, q, Op::none, q)};
}

// Of a wide matrix it takes the leading square, whose factors are the leading part of the whole.
template <Scalar T>
void check_solves(Trial<T>& trial, const Qr<T>& ours, const Qr<T>& theirs) {
  if (has_zero_on_diagonal(ours.factors) || has_zero_on_diagonal(theirs.factors)) {
    return trial.skip("no solves: R has a zero on its diagonal");
  }
  const Range steps = theirs.steps();
  reference::Scalapack<T>& scalapack = trial.scalapack();
  const auto by_scalapack = [&](const Qr<T>& qr, const MatrixRef<T>& x) {
    scalapack.apply_q_adjoint(qr.factors, scalapack.local_tau(qr.factors, qr.tau), x);
    scalapack.solve_triangular(Uplo::upper, qr.factors, x.row_block(steps));
  };
  const auto by_meshla = [&](const MatrixRef<T>& x) {
    const Matrix<T> factors = trial.upload(theirs.factors);
    apply_q<T>(Side::left, Op::adjoint, factors, theirs.tau, x);
    solve_triangular<T>(Side::left, {Uplo::upper}, 1, factors.block(steps, steps),
                        x.row_block(steps));
  };
  trial.judge_solves(
      trial.a().col_block(steps), [&](auto& x) { by_scalapack(theirs, x); },
      [&](auto& x) { by_scalapack(ours, x); }, by_meshla);
}

}  // namespace

template <Scalar T>
void check_qr(Trial<T>& trial) {
  const Qr<T> theirs = factor_by_scalapack(trial);
  const Errors their_errors = measure(trial, theirs);
  trial.for_each_schedule([&] {
    const Qr<T> ours = factor_by_meshla(trial);
    const Errors errors = measure(trial, ours);
    trial.judge("A - QR", errors.factorization, their_errors.factorization);
    trial.judge("I - Q^H Q", errors.orthogonality, their_errors.orthogonality);
    check_solves(trial, ours, theirs);
  });
}

#define INSTANTIATE(T) template void check_qr(Trial<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

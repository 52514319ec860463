#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/transpose.hpp"

namespace meshla::validate {
namespace {

template <Scalar T>
void check_against_scalapack(Trial<T>& trial, Op op) {
  const ConstMatrixRef<T>& a = trial.a();
  const Matrix<T> theirs = trial.scalapack().matrix(a.cols(), a.rows());
  trial.scalapack().transpose(op, a, theirs);
  // ScaLAPACK's own measure is that it finds its way back.
  const Matrix<T> back = trial.scalapack().matrix(a.rows(), a.cols());
  trial.scalapack().transpose(op, theirs, back);
  const double their_differences = count_differences(back, a, {});

  trial.set_variant(op == Op::adjoint ? "A^H" : "A^T");
  trial.for_each_schedule([&] {
    const auto judge = [&](const std::string& check, const ConstMatrixRef<T>& result) {
      // Any entry that is not written stays different.
      const Matrix<T> blank = trial.copy(theirs);
      change_entries(blank, {}, [](T) { return T{std::numeric_limits<Real<T>>::quiet_NaN()}; });
      const Matrix<T> ours = trial.on_meshla(blank, [&](auto& to) { redistribute(result, to); });
      trial.expect_none(check, count_differences(ours, theirs, {}), their_differences);
    };
    Matrix<T> own = trial.upload(a);
    judge("wrong entries, out of place", transposed(own, op));
    own.transpose_in_place(op);
    judge("wrong entries, in place", own);
  });
}

}  // namespace

template <Scalar T>
void check_transpose(Trial<T>& trial) {
  check_against_scalapack(trial, Op::transpose);
  if (Complex<T>) check_against_scalapack(trial, Op::adjoint);
}

#define INSTANTIATE(T) template void check_transpose(Trial<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

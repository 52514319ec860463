#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/blas.hpp"

namespace meshla::validate {
namespace {

constexpr Index columns_of_c = 101;
constexpr Index probe_vectors = 4;

std::string operand_name(const std::string& name, Op op) {
  if (op == Op::none) return name;
  return name + (op == Op::transpose ? "^T" : "^H");
}

// Tries each side's C = alpha op(A) op(B) + beta C on a few random vectors X, against the same sum
// in another order, so that ScaLAPACK's result has a residual of its own.
template <Scalar T>
void check_product(Trial<T>& trial, Op op_a, Op op_b) {
  const reference::Scalapack<T>& scalapack = trial.scalapack();
  const ConstMatrixRef<T>& a = trial.a();
  const Index depth = op_cols(op_a, a);
  const Matrix<T> b =
      op_b == Op::none ? trial.random(depth, columns_of_c) : trial.random(columns_of_c, depth);
  const Matrix<T> c = trial.random(op_rows(op_a, a), columns_of_c);
  const Matrix<T> x = trial.random(columns_of_c, probe_vectors);

  // The two terms are of one size, so that neither hides the other.
  const T alpha = scalar<T>(-0.75, 0.5);
  const T beta = scalar<T>(0.5, -0.25) * static_cast<Real<T>>(frobenius(a) / std::sqrt(c.rows()));
  const Matrix<T> expected = trial.product(Op::none, c, x);
  scalapack.multiply(alpha, op_a, a, Op::none, trial.product(op_b, b, x), beta, expected);
  const auto error_of = [&](const ConstMatrixRef<T>& result) {
    return trial.product_error(trial.copy(expected), Op::none, result, Op::none, x);
  };

  const Matrix<T> theirs = trial.copy(c);
  scalapack.multiply(alpha, op_a, a, op_b, b, beta, theirs);
  const double their_error = error_of(theirs);

  trial.set_variant(operand_name("A", op_a) + " " + operand_name("B", op_b));
  trial.for_each_schedule([&] {
    const Matrix<T> ours = trial.on_meshla(c, [&](auto& sum) {
      const Matrix<T> left = trial.upload(a);
      multiply<T>(alpha, op_a, left, op_b, trial.upload(b), beta, sum);
    });
    trial.judge("C X - op(A) (op(B) X)", error_of(ours), their_error);
  });
}

}  // namespace

template <Scalar T>
void check_gemm(Trial<T>& trial) {
  std::vector<Op> ops{Op::none, Op::transpose};
  if (Complex<T>) ops.push_back(Op::adjoint);
  for (const Op op_a : ops) {
    for (const Op op_b : ops) check_product(trial, op_a, op_b);
  }
}

#define INSTANTIATE(T) template void check_gemm(Trial<T>&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

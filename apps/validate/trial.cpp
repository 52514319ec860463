#include "apps/validate/trial.hpp"

#include "apps/validate/entries.hpp"
#include "meshla/generators.hpp"

namespace meshla::validate {
namespace {

// Beyond this residual a result is no yardstick for another.
constexpr double largest_sound_residual = 16;
constexpr double allowance_over_reference = 10;

constexpr Index right_hand_sides = 37;

}  // namespace

template <Scalar T>
Trial<T>::Trial(reference::Scalapack<T>& reference, const ConstMatrixRef<T>& input, bool generated,
                std::span<const Schedule> schedules, Subject subject, Findings& findings)
    : scalapack_(reference),
      a_(input),
      generated_(generated),
      schedules_(schedules),
      subject_(std::move(subject)),
      findings_(findings) {}

template <Scalar T>
Matrix<T> Trial<T>::copy(const ConstMatrixRef<T>& from, const Mask& mask) const {
  Matrix<T> result = scalapack_.matrix(from.rows(), from.cols());
  const View<T> to = result.local();
  for_each_entry(from, mask, [&](Index i, Index j) { to(i, j) = from.local()(i, j); });
  return result;
}

template <Scalar T>
Matrix<T> Trial<T>::random(Index rows, Index cols) {
  Matrix<T> result = scalapack_.matrix(rows, cols);
  fill_random(result, default_seed + ++last_seed_);
  return result;
}

template <Scalar T>
Matrix<T> Trial<T>::product(Op op_a, const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& b) const {
  Matrix<T> result = scalapack_.matrix(op_rows(op_a, a), b.cols());
  scalapack_.multiply(1, op_a, a, Op::none, b, 0, result);
  return result;
}

template <Scalar T>
double Trial<T>::product_error(const MatrixRef<T>& whole, Op op_a, const ConstMatrixRef<T>& a,
                               Op op_b, const ConstMatrixRef<T>& b) const {
  const Wide size = frobenius(whole);
  scalapack_.multiply(-1, op_a, a, op_b, b, 1, whole);
  return relative(frobenius(whole), size);
}

template <Scalar T>
void Trial<T>::for_each_schedule(const std::function<void()>& run) {
  for (const Schedule& schedule : schedules_) {
    subject_.schedule = schedule.name;
    current_ = &schedule.grid;
    run();
  }
}

template <Scalar T>
Matrix<T> Trial<T>::upload(const ConstMatrixRef<T>& from) const {
  Matrix<T> to(*current_, from.rows(), from.cols(), scalapack_.layout());
  current_->backend().queue().upload(from.local(), to.local());
  return to;
}

template <Scalar T>
Matrix<T> Trial<T>::on_meshla(const ConstMatrixRef<T>& input, const Work& work) const {
  const Matrix<T> operand = upload(input);
  work(operand);
  Matrix<T> result = scalapack_.matrix(input.rows(), input.cols());
  current_->backend().queue().download(operand.local(), result.local());
  return result;
}

template <Scalar T>
void Trial<T>::judge(const std::string& check, double error, double reference_error) {
  const auto order = static_cast<double>(std::max(a_.rows(), a_.cols()));
  const double residual = error / (order * epsilon<T>);
  const double reference = reference_error / (order * epsilon<T>);
  const double always_allowed = std::max(16.0, std::sqrt(order)) / order;

  const bool sound = reference <= largest_sound_residual;
  const double bound = sound ? std::max(always_allowed, allowance_over_reference * reference)
                             : largest_sound_residual;
  const bool passed = residual <= bound && (sound || !generated_);
  if (passed || sound || generated_) {
    findings_.add({subject_, check, residual, reference, bound, passed, take_modelled()});
  } else {
    skip(check + ": neither side is accurate on this matrix");
  }
}

template <Scalar T>
void Trial<T>::judge_solves(const ConstMatrixRef<T>& a, const Work& scalapack_with_its_own,
                            const Work& scalapack_with_meshlas,
                            const Work& meshla_with_scalapacks) {
  const Matrix<T> b = product(Op::none, a, random(a.cols(), right_hand_sides));
  const Wide size_of_a = frobenius(a);
  const Wide size_of_b = frobenius(b);
  const auto backward_error = [&](const ConstMatrixRef<T>& solved) {
    const ConstMatrixRef<T> x = solved.row_block({0, a.cols()});
    const Wide size = size_of_a * frobenius(x) + size_of_b;
    const Matrix<T> rest = copy(b);
    scalapack_.multiply(-1, Op::none, a, Op::none, x, 1, rest);
    return relative(frobenius(rest), size);
  };
  const auto error_on_host = [&](const Work& solve) {
    const Matrix<T> x = copy(b);
    solve(x);
    return backward_error(x);
  };

  const double reference = error_on_host(scalapack_with_its_own);
  judge("solve, meshla's factors", error_on_host(scalapack_with_meshlas), reference);
  judge("solve, ScaLAPACK's factors", backward_error(on_meshla(b, meshla_with_scalapacks)),
        reference);
}

template <Scalar T>
void Trial<T>::expect_none(const std::string& check, double count, double reference_count) {
  findings_.add({subject_, check, count, reference_count, 0, count == 0, take_modelled()});
}

template <Scalar T>
void Trial<T>::skip(const std::string& reason) {
  if (generated_) {
    expect_none(reason, 1);
  } else {
    findings_.skip(subject_, reason);
  }
}

#define INSTANTIATE(T) template class Trial<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

#pragma once

#include <functional>
#include <span>
#include <string>

#include "apps/reference/scalapack.hpp"
#include "apps/validate/findings.hpp"

namespace meshla::validate {

/// A grid that meshla runs on, with the shape of the reference's.
struct Schedule {
  std::string name;
  Grid grid;
};

/// One input going through ScaLAPACK, and through meshla on each schedule. Matrices are the
/// reference's, in host memory, except for those that `upload` returns.
template <Scalar T>
class Trial {
 public:
  /// Overwrites its operand with a result.
  using Work = std::function<void(const MatrixRef<T>&)>;

  /// A generated input is well conditioned and has no ties, so no check may be skipped on it.
  Trial(reference::Scalapack<T>& reference, const ConstMatrixRef<T>& input, bool generated,
        std::span<const Schedule> schedules, Subject subject, Findings& findings);

  reference::Scalapack<T>& scalapack() const { return scalapack_; }
  const ConstMatrixRef<T>& a() const { return a_; }
  bool is_generated() const { return generated_; }

  /// A new matrix with the entries of `from` that are in the mask, and zeros elsewhere.
  Matrix<T> copy(const ConstMatrixRef<T>& from, const Mask& mask = {}) const;
  Matrix<T> random(Index rows, Index cols);
  Matrix<T> product(Op op_a, const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& b) const;

  /// |whole - op_a(a) op_b(b)| / |whole|. It overwrites `whole`.
  double product_error(const MatrixRef<T>& whole, Op op_a, const ConstMatrixRef<T>& a, Op op_b,
                       const ConstMatrixRef<T>& b) const;

  /// Names the runs that follow, such as by their triangle.
  void set_variant(std::string variant) { subject_.variant = std::move(variant); }
  void for_each_schedule(const std::function<void()>& run);
  /// To the backend of the current schedule.
  Matrix<T> upload(const ConstMatrixRef<T>& from) const;
  /// Returns what `work` makes of a copy of `input` on that backend.
  Matrix<T> on_meshla(const ConstMatrixRef<T>& input, const Work& work) const;

  /// Records relative errors, as residuals in units of max(m, n) eps.
  void judge(const std::string& check, double error, double reference_error);
  /// Records |b - a x| / (|a| |x| + |b|) for each side's solve with the other's factors. A solve
  /// leaves x in the first rows of b.
  void judge_solves(const ConstMatrixRef<T>& a, const Work& scalapack_with_its_own,
                    const Work& scalapack_with_meshlas, const Work& meshla_with_scalapacks);
  /// Records counts of things that must not happen.
  void expect_none(const std::string& check, double count, double reference_count = 0);
  /// On a generated input, this is a failure.
  void skip(const std::string& reason);

 private:
  std::optional<Modelled> take_modelled() const {
    return (current_ != nullptr ? *current_ : schedules_.front().grid).take_modelled();
  }

  reference::Scalapack<T>& scalapack_;
  ConstMatrixRef<T> a_;
  bool generated_;
  std::span<const Schedule> schedules_;
  const Grid* current_ = nullptr;
  Subject subject_;
  Findings& findings_;
  std::uint64_t last_seed_ = 0;
};

template <Scalar T>
void check_lu(Trial<T>& trial);
template <Scalar T>
void check_cholesky(Trial<T>& trial);
template <Scalar T>
void check_qr(Trial<T>& trial);
template <Scalar T>
void check_gemm(Trial<T>& trial);
/// The sparse matrix is read from `source`, unless that is empty.
template <Scalar T>
void check_spmv(Trial<T>& trial, const std::string& source);
template <Scalar T>
void check_transpose(Trial<T>& trial);

}  // namespace meshla::validate

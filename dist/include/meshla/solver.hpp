#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "meshla/matrix.hpp"

// Solves that are scaled, refined and checked. docs/cli.md has the rules.
namespace meshla {

enum class Method {
  automatic,  ///< Cholesky if it applies, else LU; QR if those fail or A is not square.
  lu,
  cholesky,
  qr,
};

enum class Status {
  ok,
  singular,               ///< To working precision.
  not_positive_definite,  ///< Only when Cholesky was asked for.
  rank_deficient,         ///< For a matrix that is not square.
  breakdown,              ///< A zero pivot in LU without pivoting.
  inaccurate,             ///< The method is unstable on this system, or the solution overflows.
};

std::string_view to_string(Method method);
std::string_view to_string(Status status);

struct SolverOptions {
  Method method = Method::automatic;
  /// For LU.
  Pivoting pivoting = Pivoting::partial;
};

/// The same on every rank. Of several right-hand sides, the worst counts.
struct Report {
  Status status = Status::ok;
  /// The last one tried.
  Method method = Method::automatic;
  /// Why, unless the status is ok.
  std::string message{};
  /// The methods that were given up, and why.
  std::vector<std::string> fallbacks{};

  /// The 1-norm estimate for the scaled matrix, or for its R if it is not square. Absent if the
  /// factors allow none.
  std::optional<double> rcond{};
  /// The decimal digits that rcond leaves of the solution, if it takes more than half of them.
  std::optional<int> digits_left{};

  /// These are about a solution, and absent if it never came to one.
  std::optional<double> backward_error{};
  /// The 2-norm of b - A x, for a matrix that is not square.
  std::optional<double> residual_norm{};
  int refinements = 0;

  /// Wall time on the slowest rank.
  double seconds = 0;

  bool ok() const { return status == Status::ok; }
};

template <Scalar T>
struct Solution {
  /// Present only if it passed the check.
  std::optional<Matrix<T>> x;
  Report report;
};

/// Factors once and solves many times: exactly, in the least-squares sense if A is tall, or with
/// the least norm if it is wide. It holds A and one copy. A numerical failure is a status in a
/// report; entries that are not finite, or a method that does not apply, are an input error.
template <Scalar T>
class Solver {
 public:
  explicit Solver(Matrix<T> a, const SolverOptions& options = {});
  Solver(Solver&&) noexcept;
  Solver& operator=(Solver&&) noexcept;
  ~Solver();

  /// The bytes on this rank for an m x n matrix, its solver, and a b and an x of `rhs_count`
  /// columns, for Grid::require_memory.
  static double local_bytes(const Grid& grid, Index m, Index n, Index rhs_count,
                            const Layout& layout = {});

  ConstMatrixRef<T> matrix() const;
  /// About the factorization alone.
  const Report& report() const;

  /// Under Method::automatic, an answer that fails its check makes this factor again with QR, which
  /// then serves later solves too. The report's seconds are those of this call.
  Solution<T> solve(const ConstMatrixRef<T>& b);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// What Solver checks, for the worst column: |r| / (|A| |x| + |b|) in the infinity norm, where
/// r = b - A x, or if A is tall, |A^H r| / (|A| (|A| |x| + |b|)) in the Frobenius norm. It is NaN
/// if x is not finite, so test it with `error <= backward_error_bound<T>(n)`.
template <Scalar T>
double backward_error(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& x,
                      const ConstMatrixRef<T>& b);

/// max(16, sqrt(n)) eps, for a matrix of n columns.
template <Scalar T>
double backward_error_bound(Index n) {
  return std::max(16.0, std::sqrt(static_cast<double>(n))) * epsilon<T>;
}

}  // namespace meshla

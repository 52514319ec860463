#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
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
  cg,  ///< These three need a sparse matrix.
  gmres,
  bicgstab,
};

constexpr bool is_iterative(Method method) { return method >= Method::cg; }

enum class Preconditioner {
  automatic,
  none,
  jacobi,
  ilu,  ///< ILU(0) of each rank's diagonal block, or IC(0) under CG.
};

enum class Status {
  ok,
  singular,               ///< To working precision.
  not_positive_definite,  ///< Only when Cholesky was asked for.
  rank_deficient,         ///< For a matrix that is not square.
  breakdown,              ///< A zero pivot in LU without pivoting, or in a Krylov recurrence.
  inaccurate,             ///< The method is unstable on this system, or the solution overflows.
  not_converged,          ///< A Krylov method ran out of iterations, or stagnated.
};

std::string_view to_string(Method method);
std::string_view to_string(Preconditioner preconditioner);
std::string_view to_string(Status status);

struct SolverOptions {
  Method method = Method::automatic;
  /// For LU.
  Pivoting pivoting = Pivoting::partial;
  /// For a matrix in double precision: factors it by LU or Cholesky in single, and refines to the
  /// same accuracy. Where that fails, it factors again in double.
  bool mixed_precision = false;

  /// For Krylov methods: the goal for |b - A x| / |b| in the 2-norm. Without one it is 1e-10, and
  /// the componentwise backward error must reach 1e-8 too (1e-5 and 1e-4 in single precision).
  std::optional<double> tolerance{};
  Index max_iterations = 10000;
  Preconditioner preconditioner = Preconditioner::automatic;
  /// The iterations after which GMRES restarts.
  Index restart = 30;
};

/// The same on every rank. Of several right-hand sides, the worst counts.
struct Report {
  Status status = Status::ok;
  /// The last one tried.
  Method method = Method::automatic;
  /// Whether its factors are in single precision, for a matrix in double.
  bool mixed_precision = false;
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

  /// These are about the last Krylov method, and absent if the method is direct.
  std::optional<Index> iterations{};
  /// |b - A x| / |b| in the 2-norm, computed afresh from x.
  std::optional<double> relative_residual{};
  std::optional<Preconditioner> preconditioner{};
  /// What had to be changed about the preconditioner, if anything, and why.
  std::string preconditioner_note{};
  /// The method's own estimate of the relative residual, at the start and after each iteration. It
  /// stays if a direct method took over.
  std::vector<double> history{};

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

template <Scalar T>
class SparseMatrix;

inline constexpr double no_limit = std::numeric_limits<double>::infinity();

/// Factors once and solves many times: exactly, in the least-squares sense if A is tall, or with
/// the least norm if it is wide. It holds A and one copy. A numerical failure is a status in a
/// report; entries that are not finite, or a method that does not apply, are an input error.
template <Scalar T>
class Solver {
 public:
  explicit Solver(Matrix<T> a, const SolverOptions& options = {});
  /// Tries Krylov methods, and keeps their preconditioner. Under Method::automatic it turns to a
  /// dense copy if they fail and that fits in memory.
  explicit Solver(SparseMatrix<T> a, const SolverOptions& options = {});
  Solver(Solver&&) noexcept;
  Solver& operator=(Solver&&) noexcept;
  ~Solver();

  /// The bytes on this rank for an m x n matrix, its solver, and a b and an x of `rhs_count`
  /// columns, for Grid::require_memory.
  static double local_bytes(const Grid& grid, Index m, Index n, Index rhs_count,
                            const Layout& layout = {});

  Index rows() const;
  Index cols() const;
  /// The bytes that it holds on this rank, in host and backend memory.
  double bytes_held() const;
  /// About the factorization alone.
  const Report& report() const;

  /// Under Method::automatic, an answer that fails its check makes this factor again with QR, which
  /// then serves later solves too. The report's seconds are those of this call. A sparse matrix
  /// falls back only to methods that need at most `spare_bytes` more, on all ranks together.
  Solution<T> solve(const ConstMatrixRef<T>& b, double spare_bytes = no_limit);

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

#pragma once

#include <memory>
#include <vector>

#include "meshla/io.hpp"
#include "meshla/solver.hpp"
#include "meshla/sparse.hpp"

namespace meshla {

/// CG, GMRES or BiCGStab on a square sparse matrix or an ensemble. Method::automatic starts with
/// CG if the matrix is Hermitian with a positive diagonal, and goes on to the others if that fails.
/// Preconditioners are kept between solves, and made anew when the matrix has new values.
template <Scalar T>
class KrylovSolver {
 public:
  explicit KrylovSolver(SparseMatrix<T> a, const SolverOptions& options = {});
  KrylovSolver(KrylovSolver&&) noexcept;
  KrylovSolver& operator=(KrylovSolver&&) noexcept;
  ~KrylovSolver();

  /// `x` comes in as the first guess. Each sample stops on its own and has its own report; where
  /// that is not ok, x is the last iterate and no solution. A method that fails is followed only by
  /// those that need at most `spare_bytes` more, on all ranks together.
  std::vector<Report> solve(const Vector<T>& b, Vector<T>& x, double spare_bytes = no_limit);

  /// The bytes that it holds on this rank, with the matrix.
  double bytes_held() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Whether a Solver for this source is best given a sparse matrix: if the method is iterative, or
/// is automatic and the matrix is square, sparse and too large for a dense solve to be quick.
bool calls_for_sparse(const MatrixDescription& a, Method method);

}  // namespace meshla

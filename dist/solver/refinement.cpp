#include "dist/solver/refinement.hpp"

#include "dist/solver/largest.hpp"
#include "dist/solver/scaling.hpp"
#include "meshla/blas.hpp"
#include "src/log.hpp"

namespace meshla {

template <Scalar T>
Refinement<T>::Refinement(const ConstMatrixRef<T>& a, Real<T> a_norm, ConstMatrixRef<T> b,
                          const Inverse& inverse)
    : b_(std::move(b)),
      residual_(a, a_norm, b_.cols()),
      x_(first_solve(inverse)),
      errors_(residual_.measure(x_, b_)) {}

template <Scalar T>
Matrix<T> Refinement<T>::first_solve(const Inverse& inverse) const {
  redistribute(b_, residual_.vectors());
  return inverse(residual_.vectors());
}

template <Scalar T>
void Refinement<T>::run(const Inverse& inverse, int most_steps, double enough, const Done& done) {
  std::vector<double> goals(b_.cols(), std::numeric_limits<double>::max());
  for (int step = 0; step < most_steps; ++step, ++steps_) {
    logger().debug("after {} refinements, the first column has the error {:.1e}", steps_,
                   errors_.front().to_refine);
    Scaling<T> going_on;
    for (std::size_t j = 0; j < errors_.size(); ++j) {
      const double error = errors_[j].to_refine;
      const bool refine = error > enough && error <= goals[j];
      goals[j] = refine ? error / 2 : 0;
      going_on.cols.push_back(refine ? 1 : 0);
    }
    if (largest(going_on.cols) == 0 || (done && done(*this))) return;
    scale(going_on, residual_.vectors());
    add(1, inverse(residual_.vectors()), 1, x_);
    errors_ = residual_.measure(x_, b_);
  }
}

#define INSTANTIATE(T) template class Refinement<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla

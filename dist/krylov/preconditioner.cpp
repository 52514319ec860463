#include "dist/krylov/preconditioner.hpp"

#include <fmt/format.h>

#include "dist/solver/largest.hpp"

namespace meshla {

template <Scalar T>
NearInverse<T>::NearInverse(const SparseState<T>& a, const Survey<T>& survey, Preconditioner kind,
                            bool definite)
    : grid_(a.grid()),
      shape_{a.placement().own_rows().size(), a.width()},
      kinds_(a.width(), kind),
      notes_(a.width()) {
  if (kind == Preconditioner::jacobi) invert_diagonal(survey, definite);
  if (kind == Preconditioner::ilu) factor(a, definite);
}

template <Scalar T>
double NearInverse<T>::bytes_for(const SparseState<T>& a, Preconditioner kind) {
  const auto rows = static_cast<double>(a.placement().own_rows().size());
  const double diagonal = rows * static_cast<double>(a.width()) * sizeof(T);
  if (kind != Preconditioner::ilu) return kind == Preconditioner::jacobi ? diagonal : 0;
  // The factors are at most the entries of the matrix, in two halves with their own row starts.
  return diagonal + 2 * rows * sizeof(Index) + a.pattern().bytes() + bytes_of(a.values().inner) +
         bytes_of(a.values().border);
}

template <Scalar T>
void NearInverse<T>::invert_diagonal(const Survey<T>& survey, bool definite) {
  const Index width = shape_.samples;
  for (Index s = 0; s < width; ++s) {
    if (survey.zero_diagonals[s] == 0) continue;
    kinds_[s] = Preconditioner::none;
    notes_[s] = fmt::format("the diagonal is zero in {} of the rows, so jacobi cannot be used",
                            survey.zero_diagonals[s]);
  }
  grid_.all_or_none([&] {
    Array<T> weights(shape_.size());
    for (Index i = 0; i < shape_.rows; ++i) {
      for (Index s = 0; s < width; ++s) {
        const T entry = kinds_[s] == Preconditioner::none ? T{1} : survey.diagonal[i * width + s];
        weights[i * width + s] = definite ? T{1 / std::abs(entry)} : T{1} / entry;
      }
    }
    weights_ = {grid_.backend(), shape_.size()};
    grid_.backend().queue().upload({weights.data(), shape_.size(), 1}, weights_.view());
  });
}

template <Scalar T>
void NearInverse<T>::factor(const SparseState<T>& a, bool definite) {
  with_diagonal_block(a, [&](const Pattern& block, std::span<const T> values) {
    factors_.emplace(block, values, shape_.samples, definite);
    if (!grid_.backend().host_accessible()) host_copy_.resize(shape_.size());
  });
  Each<double> shifts = factors_->shifts();
  keep_largest(grid_.state().all(), shifts);
  for (Index s = 0; s < shape_.samples; ++s) {
    if (shifts[s] == 0) continue;
    notes_[s] = fmt::format("{} has bad pivots, so its diagonal has a relative shift of {:.3g}",
                            definite ? "IC(0)" : "ILU(0)", shifts[s]);
  }
}

template <Scalar T>
const T* NearInverse<T>::prepare(const T* x, T* spare) {
  if (!factors_) return x;
  Backend& backend = grid_.backend();
  const T* const from = on_host(backend, x, shape_.size(), host_copy_);
  T* const to = from == x ? spare : host_copy_.data();
  factors_->solve(from, to);
  write_back(backend, to, spare, shape_.size());
  return spare;
}

#define MESHLA_INSTANTIATE(T) template class NearInverse<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

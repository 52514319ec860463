#pragma once

#include <cmath>

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

// Plain loops over matrices in host memory. They owe nothing to meshla's kernels, and unlike
// ScaLAPACK's norms they never lose a NaN.
namespace meshla::validate {

/// Wide enough for the square of any double.
using Wide = long double;

/// Calls `visit` with the local row and column of each of this rank's entries in the mask.
template <Scalar T, class Visit>
void for_each_entry(const ConstMatrixRef<T>& a, const Mask& mask, Visit visit) {
  const Mask own = a.local_mask(mask);
  for (Index j = 0; j < a.local().cols(); ++j) {
    const Range rows = own.rows_in_column(j, a.local().rows());
    for (Index i = rows.begin; i < rows.end; ++i) visit(i, j);
  }
}

/// The sum over the mask of term(local row, local column), on every rank.
template <Scalar T, class Term>
Wide sum_over(const ConstMatrixRef<T>& a, const Mask& mask, Term term) {
  Wide own = 0;
  for_each_entry(a, mask, [&](Index i, Index j) { own += term(i, j); });
  Wide sum = 0;
  for (const Wide part : a.grid().state().all().all_gather(own)) sum += part;
  return sum;
}

template <Scalar T>
Wide squared_magnitude(T x) {
  const Wide re = std::real(x);
  const Wide im = std::imag(x);
  return re * re + im * im;
}

template <Scalar T>
Wide frobenius(const ConstMatrixRef<T>& a) {
  const View<const T> own = a.local();
  return std::sqrt(sum_over(a, {}, [&](Index i, Index j) { return squared_magnitude(own(i, j)); }));
}

/// How many entries in the mask the predicate holds for.
template <Scalar T, class Predicate>
double count_entries(const ConstMatrixRef<T>& a, const Mask& mask, Predicate holds) {
  const View<const T> own = a.local();
  return static_cast<double>(sum_over(a, mask, [&](Index i, Index j) { return holds(own(i, j)); }));
}

/// How many entries in the mask differ between two matrices of one layout.
template <Scalar T>
double count_differences(const ConstMatrixRef<T>& a, const ConstMatrixRef<T>& b, const Mask& mask) {
  return static_cast<double>(
      sum_over(a, mask, [&](Index i, Index j) { return a.local()(i, j) != b.local()(i, j); }));
}

template <Scalar T>
bool has_zero_on_diagonal(const ConstMatrixRef<T>& a) {
  return count_entries(a, Mask::diagonal(), [](T x) { return x == T{}; }) != 0;
}

/// Replaces each entry x in the mask by f(x).
template <Scalar T, class F>
void change_entries(const MatrixRef<T>& a, const Mask& mask, F f) {
  const View<T> own = a.local();
  for_each_entry(a, mask, [&](Index i, Index j) { own(i, j) = f(own(i, j)); });
}

/// The imaginary part counts only for a complex type.
template <Scalar T>
T scalar(Real<T> re, [[maybe_unused]] Real<T> im) {
  if constexpr (Complex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

/// An error of zero is small even beside a size of zero.
inline double relative(Wide error, Wide size) {
  return error == 0 ? 0 : static_cast<double>(error / size);
}

}  // namespace meshla::validate

#include <fmt/format.h>

#include "apps/validate/entries.hpp"
#include "apps/validate/trial.hpp"
#include "meshla/sparse.hpp"

namespace meshla::validate {
namespace {

constexpr Index ensemble_samples = 5;

/// Sample s of the ensemble is A times this, which is exact.
template <Scalar T>
T factor_of_sample(Index s) {
  return static_cast<Real<T>>((s % 2 == 0 ? 1.0 : -1.0) / static_cast<double>(1 << s));
}

/// From the entries that each rank has of the dense matrix, wherever they belong.
template <Scalar T>
SparseMatrix<T> from_dense(const Grid& grid, const ConstMatrixRef<T>& a,
                           const SparseOptions& options) {
  std::vector<Index> rows;
  std::vector<Index> columns;
  std::vector<T> values;
  for_each_entry(a, {}, [&](Index i, Index j) {
    if (a.local()(i, j) == T{}) return;
    rows.push_back(a.row_axis().global_index(i));
    columns.push_back(a.col_axis().global_index(j));
    for (Index s = 0; s < options.samples; ++s)
      values.push_back(a.local()(i, j) * factor_of_sample<T>(s));
  });
  return SparseMatrix<T>::from_triplets(grid, a.rows(), a.cols(), {rows, columns, values}, options);
}

/// The largest |y - expected| / size over the entries, or NaN. A norm would hide the rows that are
/// scaled down.
template <Scalar T>
double largest_error(const ConstMatrixRef<T>& y, const ConstMatrixRef<T>& expected,
                     const ConstMatrixRef<T>& size) {
  double largest = 0;
  const auto include = [&](double error) {
    if (!std::isnan(largest) && !(error <= largest)) largest = error;
  };
  for_each_entry(y, {}, [&](Index i, Index j) {
    include(relative(std::abs(y.local()(i, j) - expected.local()(i, j)),
                     std::real(size.local()(i, j))));
  });
  for (const double error : y.grid().state().all().all_gather(largest)) include(error);
  return largest;
}

template <Scalar T>
void check_samples(Trial<T>& trial, const std::string& source, Index samples) {
  const reference::Scalapack<T>& scalapack = trial.scalapack();
  const ConstMatrixRef<T>& a = trial.a();
  const Matrix<T> x = trial.random(a.cols(), samples);
  const Matrix<T> scaled_x = trial.copy(x);
  for_each_entry<T>(x, {}, [&](Index i, Index j) {
    scaled_x.local()(i, j) *= factor_of_sample<T>(x.col_axis().global_index(j));
  });
  const auto magnitudes = [&](const ConstMatrixRef<T>& of) {
    Matrix<T> result = trial.copy(of);
    change_entries<T>(result, {}, [](T entry) { return T{std::abs(entry)}; });
    return result;
  };
  // In each row, the old y is as large as the product may be, so that neither hides the other.
  const Matrix<T> size = trial.product(Op::none, magnitudes(a), magnitudes(scaled_x));
  const Matrix<T> old = trial.random(a.rows(), samples);
  for_each_entry<T>(old, {}, [&](Index i, Index j) { old.local()(i, j) *= size.local()(i, j); });

  const T alpha = scalar<T>(-0.75, 0.5);
  const T beta = scalar<T>(0.5, -0.25);
  const Matrix<T> expected = trial.copy(old);
  scalapack.multiply(alpha, Op::none, a, Op::none, scaled_x, beta, expected);
  // ScaLAPACK's own error is its distance from the same sum, taken by way of the transpose.
  const Matrix<T> transposed = scalapack.matrix(a.cols(), a.rows());
  scalapack.add(1, Op::transpose, a, 0, transposed);
  const Matrix<T> theirs = trial.copy(old);
  scalapack.multiply(alpha, Op::transpose, transposed, Op::none, scaled_x, beta, theirs);
  const double their_error = largest_error<T>(theirs, expected, size);

  for (const auto& layout : {std::optional<Layout>(), std::optional(scalapack.layout())}) {
    trial.set_variant(layout ? "block-cyclic" : "by rows");
    trial.for_each_schedule([&] {
      const Matrix<T> ours = trial.on_meshla(old, [&](const MatrixRef<T>& sum) {
        const SparseMatrix<T> sparse = samples == 1 && !source.empty()
                                           ? read_sparse_matrix<T>(sum.grid(), source, layout)
                                           : from_dense(sum.grid(), a, {samples, layout});
        Vector<T> from = sparse.make_x();
        Vector<T> to = sparse.make_y();
        redistribute<T>(trial.upload(x), from);
        redistribute<T>(sum, to);
        multiply<T>(alpha, sparse, from, beta, to);
        redistribute(to, sum);
      });
      trial.judge(samples == 1 ? "y - A x" : "y - A x, ensemble",
                  largest_error<T>(ours, expected, size), their_error);
    });
  }
}

}  // namespace

template <Scalar T>
void check_spmv(Trial<T>& trial, const std::string& source) {
  for (const Index samples : {Index{1}, ensemble_samples}) check_samples(trial, source, samples);
}

#define INSTANTIATE(T) template void check_spmv(Trial<T>&, const std::string&);
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::validate

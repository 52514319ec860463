#pragma once

#include "meshla/meshla.hpp"
#include "tests/support/dense.hpp"

// An ensemble of vectors is a Dense with a column for each sample.
namespace meshla::test {

/// The entries that are not zero in some sample. Each rank gives every grid.size()-th.
template <Scalar T>
SparseMatrix<T> sparse_from(const Grid& grid, const std::vector<Dense>& samples,
                            const std::optional<Layout>& layout = {}) {
  std::vector<Index> rows;
  std::vector<Index> columns;
  std::vector<T> values;
  for (Index j = 0, count = 0; j < samples[0].cols(); ++j) {
    for (Index i = 0; i < samples[0].rows(); ++i) {
      const auto stored = [&](const Dense& a) { return a(i, j) != Wide{}; };
      if (std::none_of(samples.begin(), samples.end(), stored)) continue;
      if (count++ % grid.size() != grid.rank()) continue;
      rows.push_back(i);
      columns.push_back(j);
      for (const Dense& a : samples) values.push_back(narrow<T>(a(i, j)));
    }
  }
  return SparseMatrix<T>::from_triplets(grid, samples[0].rows(), samples[0].cols(),
                                        {rows, columns, values}, {std::ssize(samples), layout});
}

template <Scalar T>
Vector<T> filled(Vector<T> vector, const Dense& entries) {
  std::vector<T> own;
  for (Index i = vector.own_rows().begin; i < vector.own_rows().end; ++i) {
    for (Index s = 0; s < entries.cols(); ++s) own.push_back(narrow<T>(entries(i, s)));
  }
  vector.set_own(own);
  return vector;
}

template <Scalar T>
Dense contents(const Vector<T>& vector) {
  Dense all(vector.size(), vector.samples());
  const std::vector<T> own = vector.own();
  for (Index k = 0; k < std::ssize(own); ++k) {
    all(vector.own_rows().begin + k / all.cols(), k % all.cols()) = own[k];
  }
  MPI_Allreduce(MPI_IN_PLACE, all.data(), static_cast<int>(all.rows() * all.cols()),
                MPI_C_DOUBLE_COMPLEX, MPI_SUM, vector.grid().comm());
  return all;
}

inline Dense column_of(const Dense& a, Index j) { return a.block({0, a.rows()}, {j, j + 1}); }

/// Each sample of x times its own matrix.
inline Dense operator*(const std::vector<Dense>& samples, const Dense& x) {
  Dense y(samples[0].rows(), x.cols());
  for (Index s = 0; s < x.cols(); ++s) y = y.with_block(0, s, samples[s] * column_of(x, s));
  return y;
}

}  // namespace meshla::test

#pragma once

#include <string>

#include "dist/sparse/rows.hpp"

namespace meshla::bench {

/// A sparse matrix as each rank's rows in host memory, from which every side starts.
struct SparseInput {
  /// With an `order`, only that many of the first rows and columns of a generator are kept.
  SparseInput(const Grid& grid, const std::string& source, Index order = 0);

  /// The pattern with these values, which must outlive the result.
  template <Scalar T>
  SparseRows<T> with(const Array<T>& values) const {
    return {own.starts, own.columns, values};
  }

  /// `values` has as many for each entry, in another type. Complex ones are turned one way below
  /// the diagonal and the other way above it, which makes a symmetric matrix Hermitian.
  template <Scalar T>
  Array<T> convert(const Array<double>& values) const {
    Array<T> converted(values.begin(), values.end());
    if constexpr (Complex<T>) {
      const Index samples = std::ssize(values) / std::max<Index>(1, own.starts.back());
      for (Index i = 0; i < own.rows(); ++i) {
        for (Index k = samples * own.starts[i]; k < samples * own.starts[i + 1]; ++k) {
          const Index offset = own.columns[k / samples] - (first_row + i);
          if (offset != 0) converted[k] *= T(0.6, offset < 0 ? 0.8 : -0.8);
        }
      }
    }
    return converted;
  }

  std::string name;
  Index rows = 0;
  Index cols = 0;
  /// On all ranks together.
  Index entries = 0;
  Index first_row = 0;
  Rows<double> own;
};

}  // namespace meshla::bench

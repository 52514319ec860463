#pragma once

#include <string>

#include "dist/sparse/rows.hpp"

namespace meshla::bench {

/// A sparse matrix as each rank's rows in host memory, from which every side starts.
struct SparseInput {
  /// With an `order`, only that many of the first rows and columns of a generator are kept.
  SparseInput(const Grid& grid, const std::string& source, Index order = 0);

  SparseRows<double> view() const { return {own.starts, own.columns, own.values}; }

  std::string name;
  Index rows = 0;
  Index cols = 0;
  /// On all ranks together.
  Index entries = 0;
  Index first_row = 0;
  Rows<double> own;
};

}  // namespace meshla::bench

#pragma once

#include "meshla/io.hpp"
#include "tests/src/formats/samples.hpp"
#include "tests/support/dense.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace meshla::test {

/// A grid whose pieces hold 12 entries, so that small files take many rounds on every rank.
inline Grid grid_with_tiny_pieces(MPI_Comm comm, GridOptions options = {}) {
  options.tuning = load_tuning("host");
  options.tuning->window = 4;
  options.tuning->widest_panel = 3;
  return Grid(comm, options);
}

template <Scalar T>
Dense contents(const ConstMatrixRef<T>& a) {
  return Dense::from_columns(a.rows(), a.cols(), gather(a));
}

class FileTest : public testing::Test {
 protected:
  TempDir dir{MPI_COMM_WORLD};
  Grid grid = grid_with_tiny_pieces(MPI_COMM_WORLD);
};

}  // namespace meshla::test

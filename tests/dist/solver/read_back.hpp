#pragma once

#include "meshla/matrix.hpp"
#include "tests/support/dense.hpp"

namespace meshla::test {

template <Scalar T>
Dense read_back(const ConstMatrixRef<T>& a) {
  return Dense::from_columns(a.rows(), a.cols(), gather(a));
}

}  // namespace meshla::test

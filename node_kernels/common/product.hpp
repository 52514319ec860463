#pragma once

#include "meshla/kernels.hpp"

namespace meshla {

/// The arguments of Kernels::gemm.
template <Scalar T>
struct Product {
  T alpha;
  Op op_a;
  View<const T> a;
  Op op_b;
  View<const T> b;
  T beta;
  View<T> c;
  Mask mask{};

  Index depth() const { return op_cols(op_a, a); }

  /// The product that yields one block of c.
  Product block(Range rows, Range cols) const {
    const Range all{0, depth()};
    return {alpha,
            op_a,
            op_block(op_a, a, rows, all),
            op_b,
            op_block(op_b, b, all, cols),
            beta,
            c.block(rows, cols),
            mask.from(rows.begin, cols.begin)};
  }
};

}  // namespace meshla

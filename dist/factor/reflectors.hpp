#pragma once

#include "dist/transfer.hpp"

namespace meshla {

/// c = op(I - v t v^H) c, or with that on the right. The rows of v lie as the rows of c do, or on
/// the right as its columns; v's columns and t are replicated. It takes one piece of workspace.
template <Scalar T>
void reflect(Lane& lane, Side side, Op op, const ConstMatrixRef<T>& v, Input<T> t,
             const MatrixRef<T>& c);

}  // namespace meshla

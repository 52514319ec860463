#pragma once

#include "dist/io/shared_reader.hpp"
#include "meshla/matrix.hpp"

// Each reads all entries into `a`, which has the size in the header and is all zeros.
namespace meshla::io {

template <Scalar T>
void read_array(SharedReader& reader, const MatrixRef<T>& a);

/// Repeats are summed in the order of the file, whatever the grid.
template <Scalar T>
void read_coordinates(SharedReader& reader, const MatrixRef<T>& a);

}  // namespace meshla::io

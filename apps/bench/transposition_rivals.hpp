#pragma once

#include "meshla/grid.hpp"

// What an in-place transposition is compared with. The arrays are contiguous and column-major.
namespace meshla::bench {

/// By memcpy on the grid's threads, or cudaMemcpy on its device.
void copy_bytes(const Grid& grid, const std::byte* from, std::byte* to, Index bytes);

/// The older scheme of four stages (Gustavson, Karlsson and Kågström), on the host, with the same
/// tiles and steps as meshla's three.
template <Scalar T>
std::function<void(View<T>)> four_stage_transposition(const Grid& grid);

/// Empty unless MKL has been loaded.
template <Scalar T>
std::function<void(View<T>)> mkl_imatcopy();

}  // namespace meshla::bench

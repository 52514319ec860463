#pragma once

#include <cstdint>

#include "meshla/matrix.hpp"

// Each entry depends on its position in `a` and on the seed, never on the grid or the layout.
namespace meshla {

/// The seed of the sources "random:N" and "spd:N".
inline constexpr std::uint64_t default_seed = 0;

/// Real and imaginary parts are uniform in [-1/2, 1/2).
template <Scalar T>
void fill_random(const MatrixRef<T>& a, std::uint64_t seed = default_seed);

/// Both triangles of a Hermitian positive definite matrix: entries as those of fill_random, with
/// the order of `a` added to a real diagonal. Throws an input error unless `a` is square.
template <Scalar T>
void fill_spd(const MatrixRef<T>& a, std::uint64_t seed = default_seed);

}  // namespace meshla

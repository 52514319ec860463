#pragma once

#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "dist/communicator.hpp"

// Maxima of magnitudes that keep a NaN, which std::max and MPI_MAX may drop.
namespace meshla {

inline double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

template <class Magnitudes>
double largest(const Magnitudes& values) {
  double most = 0;
  for (const double value : values) most = larger(most, value);
  return most;
}

/// In place. Read as integers, magnitudes keep their order, and a NaN stands above infinity.
inline void keep_largest(const Communicator& ranks, std::span<double> values) {
  if (ranks.size() == 1) return;
  std::vector<Index> bits;
  bits.reserve(values.size());
  for (const double value : values) bits.push_back(std::bit_cast<Index>(std::abs(value)));
  ranks.all_reduce(Reduce::max, std::span(bits));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::bit_cast<double>(bits[i]);
}

}  // namespace meshla

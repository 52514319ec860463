#include "dist/io/sparse_generator.hpp"

#include <algorithm>
#include <cmath>

#include "dist/io/position_random.hpp"
#include "src/magnitude.hpp"

namespace meshla::io {
namespace {

using Kind = SparseGenerator::Kind;

constexpr std::uint64_t pattern_key = splitmix(1, 0);
constexpr std::uint64_t value_key = splitmix(2, 0);

/// The points of a cube, first axis fastest, that are at most `reach` steps from `point` in all and
/// at most one along each axis.
void add_neighbours(Index side, Index point, int reach, std::vector<Index>& columns) {
  const auto steps = [side](Index at) { return Range{at == 0 ? 0 : -1, at + 1 == side ? 1 : 2}; };
  const Range xs = steps(point % side);
  const Range ys = steps(point / side % side);
  const Range zs = steps(point / side / side);
  for (Index z = zs.begin; z < zs.end; ++z) {
    for (Index y = ys.begin; y < ys.end; ++y) {
      for (Index x = xs.begin; x < xs.end; ++x) {
        if (x * x + y * y + z * z <= reach) columns.push_back(point + (z * side + y) * side + x);
      }
    }
  }
}

/// The diagonal and `count - 1` draws from all columns, without repeats.
void add_scattered(Index order, Index row, Index count, std::vector<Index>& columns) {
  const std::uint64_t stream = splitmix(pattern_key, row);
  columns.push_back(row);
  for (Index k = 1; k < count; ++k) {
    columns.push_back(static_cast<Index>(splitmix(stream, k) % static_cast<std::uint64_t>(order)));
  }
  std::sort(columns.begin(), columns.end());
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
}

void add_blocks(Index order, Index row, std::vector<Index>& columns) {
  add_scattered(ceil_div(order, 4), row / 4, 8, columns);
  const Index blocks = std::ssize(columns);
  columns.resize(4 * blocks);
  for (Index k = 4 * blocks - 1; k >= 0; --k) columns[k] = 4 * columns[k / 4] + k % 4;
  while (columns.back() >= order) columns.pop_back();
}

void list_columns(const SparseGenerator& matrix, Index row, std::vector<Index>& columns) {
  const Index size = matrix.size;
  const auto uniform = [&] {
    return 0.5 - centered_fraction<double>(splitmix(splitmix(pattern_key, row), 0));
  };
  switch (matrix.kind) {
    case Kind::poisson3d:
    case Kind::stencil7:
      return add_neighbours(size, row, 1, columns);
    case Kind::stencil27:
      return add_neighbours(size, row, 3, columns);
    case Kind::powerlaw: {
      const auto length = static_cast<Index>(2 / std::cbrt(uniform() * uniform()));
      return add_scattered(size, row, std::min(size, length), columns);
    }
    case Kind::shortrows:
      return add_scattered(size, row, static_cast<Index>(std::ceil(4 * uniform())), columns);
    case Kind::blocks4:
      return add_blocks(size, row, columns);
  }
}

}  // namespace

Index SparseGenerator::entries() const {
  constexpr std::array<Index, 6> per_row{7, 7, 27, 6, 3, 32};
  return order() * std::min(order(), per_row.at(static_cast<std::size_t>(kind)));
}

template <Scalar T>
Rows<T> SparseGenerator::rows(Range range) const {
  Rows<T> result;
  result.starts.reserve(range.size() + 1);
  if (!range.empty()) result.reserve(entries() / order() * range.size());
  std::vector<Index> columns;
  for (Index row = range.begin; row < range.end; ++row) {
    columns.clear();
    list_columns(*this, row, columns);
    Index diagonal = 0;
    Real<T> sum = 0;
    for (const Index column : columns) {
      if (column == row) diagonal = std::ssize(result.values);
      result.add(column, kind == Kind::poisson3d ? T{-1} : random_entry<T>(value_key, row, column));
      sum += magnitude(result.values.back());
    }
    result.values[diagonal] = kind == Kind::poisson3d ? 6 : 1 + sum;
    result.end_row();
  }
  return result;
}

#define MESHLA_INSTANTIATE(T) template Rows<T> SparseGenerator::rows(Range) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::io

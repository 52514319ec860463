#include "tests/node_kernels/sparse_patterns.hpp"

#include <algorithm>
#include <numeric>

namespace meshla::test {
namespace {

using Columns = std::vector<Index>;

Columns scattered(Random& random, Index count, Index cols) {
  Columns columns(static_cast<std::size_t>(count));
  for (Index& column : columns) column = random.between(0, cols - 1);
  return columns;
}

Columns run_of(Index first, Index count) {
  Columns columns(static_cast<std::size_t>(count));
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

/// The points of a side^3 grid that are at most `reach` steps along the axes from this one.
Columns stencil(Index point, Index side, Index reach) {
  Columns columns;
  for (Index k = 0; k < 27; ++k) {
    Index neighbour = point;
    Index steps = 0;
    bool inside = true;
    for (Index digits = k, stride = 1; stride <= side * side; digits /= 3, stride *= side) {
      const Index step = digits % 3 - 1;
      const Index to = point / stride % side + step;
      inside = inside && to >= 0 && to < side;
      steps += step * step;
      neighbour += step * stride;
    }
    if (inside && steps <= reach) columns.push_back(neighbour);
  }
  return columns;
}

/// Five blocks in each row of blocks.
Columns blocks(Index row, Index height, Index width, Index block_cols) {
  Columns columns;
  for (Index k = 0; k < 5; ++k) {
    const Columns run = run_of(row / height * (k * k + 1) * 7 % block_cols * width, width);
    columns.insert(columns.end(), run.begin(), run.end());
  }
  return columns;
}

}  // namespace

OwnedPattern::OwnedPattern(std::string name, Index rows, Index cols, Index unused,
                           const std::function<Columns(Index)>& columns_of)
    : name_(std::move(name)), cols_(cols), starts_{unused}, columns_(unused, -1) {
  for (Index i = 0; i < rows; ++i) {
    Columns row = columns_of(i);
    std::erase_if(row, [&](Index column) { return column < 0 || column >= cols; });
    std::sort(row.begin(), row.end());
    columns_.insert(columns_.end(), row.begin(), std::unique(row.begin(), row.end()));
    starts_.push_back(std::ssize(columns_));
  }
}

std::vector<OwnedPattern> sparse_patterns(Random& random) {
  std::vector<OwnedPattern> all;
  const auto add = [&](const char* name, Index rows, Index cols,
                       const std::function<Columns(Index)>& columns_of) {
    all.emplace_back(name, rows, cols, random.pick<Index>({0, 1, 37}), columns_of);
  };
  const auto none = [](Index) { return Columns{}; };
  add("no rows", 0, 5, none);
  add("no columns", 5, 0, none);
  add("no entries", 70, 70, none);
  add("one entry", 1, 1, [](Index) { return Columns{0}; });
  add("diagonal", 67, 67, [](Index i) { return Columns{i}; });
  add("tall band", 150, 101, [](Index i) { return run_of(i - 3, 6); });
  add("wide band with holes", 131, 190, [&](Index i) {
    Columns row{i, i + 1, i + 2, i + 9, i + 30, i + 31, i + 70};
    if (random.one_in(2)) row.erase(row.begin() + random.between(0, 6));
    return random.one_in(20) ? Columns{} : row;
  });
  add("7-point stencil", 13 * 13 * 13, 13 * 13 * 13, [](Index i) { return stencil(i, 13, 1); });
  add("27-point stencil", 343, 343, [](Index i) { return stencil(i, 7, 3); });
  add("4 x 4 blocks", 202, 200, [](Index i) { return blocks(i, 4, 4, 50); });
  add("3 x 3 blocks", 99, 99, [](Index i) { return blocks(i, 3, 3, 33); });
  add("5 x 2 blocks", 100, 61, [](Index i) { return blocks(i, 5, 2, 31); });
  add("2 x 1 blocks", 100, 83, [](Index i) { return blocks(i, 2, 1, 83); });
  add("dense", 11, 300, [](Index) { return run_of(0, 300); });
  add("short and empty rows", 701, 500,
      [&](Index) { return scattered(random, random.between(0, 4), 500); });
  add("medium rows", 90, 400, [&](Index) { return scattered(random, random.between(5, 40), 400); });
  add("rows of each class", 60, 1500, [&](Index) {
    return run_of(random.between(0, 400),
                  random.pick<Index>({0, 1, 2, 3, 4, 5, 8, 9, 255, 256, 257, 1030}));
  });
  add("a row with half the entries", 2500, 2500,
      [](Index i) { return i == 1200 ? run_of(0, 2500) : Columns{i * 7 % 2500}; });
  add("columns beyond 16 bits", 300, 70'000, [&](Index i) {
    Columns row = scattered(random, i == 7 ? 300 : random.between(0, 9), 70'000);
    if (i % 50 == 0) row.insert(row.end(), {0, 69'999});
    return row;
  });
  add("near columns, far from the first", 100, 70'000, [&](Index i) {
    return Columns{66'000 + i, 69'999 - random.between(0, 3000)};
  });
  add("power law", 4500, 4500,
      [&](Index) { return scattered(random, 1200 / random.between(2, 1200), 4500); });
  return all;
}

}  // namespace meshla::test

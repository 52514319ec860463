#include "node_kernels/common/row_classes.hpp"

namespace meshla {

// A counting sort.
RowClasses::RowClasses(const Pattern& pattern, Range rows)
    : rows_(static_cast<std::size_t>(rows.size())) {
  const auto length = [&](Index i) { return std::min(pattern.row(i).size(), shortest_long); };
  for (Index i = rows.begin; i < rows.end; ++i) ++at_least_[length(i)];
  for (Index n = shortest_long; n >= 0; --n) at_least_[n] += at_least_[n + 1];

  auto next = at_least_;
  for (Index i = rows.begin; i < rows.end; ++i) {
    rows_[next[length(i) + 1]++] = static_cast<LocalIndex>(i);
  }
}

}  // namespace meshla

#include "node_kernels/host/sparse/staging.hpp"

#include <array>
#include <bit>
#include <utility>

namespace meshla::host {
namespace {

/// Of x. It stays in the second-level cache, and narrow indices span it in any type.
constexpr Index bin_bytes = Index{1} << 18;

/// The logarithm of how many scalars fit into these bytes.
int shift_for(Index bytes, Index scalar_bytes) {
  return std::countr_zero(static_cast<std::size_t>(bytes / scalar_bytes));
}

}  // namespace

bool is_scattered(std::span<const LocalIndex> columns, Index scalar_bytes) {
  // A model of a direct-mapped cache of 256 KiB.
  std::array<LocalIndex, 4096> lines{};
  const int shift = shift_for(64, scalar_bytes);
  Index misses = 0;
  for (const LocalIndex column : columns) {
    const LocalIndex line = column >> shift;
    misses += std::exchange(lines[line & (lines.size() - 1)], line) != line ? 1 : 0;
  }
  return 3 * misses > std::ssize(columns);
}

Binning::Binning(Index tasks, Index cols, Index scalar_bytes)
    : shift_(shift_for(bin_bytes, scalar_bytes)),
      cols_(cols),
      next_(tasks, std::vector<Index>((cols >> shift_) + 1)) {}

void Binning::count(Index task, std::span<const LocalIndex> columns) {
  Index* const counts = next_[task].data();
  for (const LocalIndex column : columns) ++counts[column >> shift_];
}

Stage Binning::plan() {
  Stage stage;
  for (Index bin = 0; bin << shift_ < cols_; ++bin) {
    const Index first = stage.size;
    for (std::vector<Index>& task : next_) stage.size += std::exchange(task[bin], stage.size);
    stage.size = round_up(stage.size, Stage::granule);
    const Range cols{bin << shift_, std::min(cols_, (bin + 1) << shift_)};
    if (stage.size > first) stage.bins.push_back({cols, {first, stage.size}});
  }
  return stage;
}

void Binning::place(Index task, std::span<LocalIndex> columns, const Stage& stage) {
  Index* const next = next_[task].data();
  const int shift = shift_;
  for (LocalIndex& column : columns) {
    const Index place = next[column >> shift]++;
    stage.sources[place] = static_cast<NarrowIndex>(column & ((1 << shift) - 1));
    column = static_cast<LocalIndex>(place);
  }
}

}  // namespace meshla::host

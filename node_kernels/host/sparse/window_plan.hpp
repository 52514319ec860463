#pragma once

#include <vector>

#include "node_kernels/host/sparse/layout.hpp"

namespace meshla::host {

/// The batches that the rows of one window are dealt into.
struct WindowPlan {
  std::vector<Batch> batches;
  /// Those of each batch of diagonals in turn. Such batches come first.
  std::vector<LocalIndex> offsets;
  /// Spans the columns of the batches that gather.
  Range gathered;
};

/// Fills `listed`, which has room for all the rows.
WindowPlan plan_window(const Pattern& pattern, Index samples, Range rows, NarrowIndex* listed);

}  // namespace meshla::host

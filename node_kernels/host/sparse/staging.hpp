#pragma once

#include <vector>

#include "node_kernels/host/sparse/layout.hpp"

// Entries with scattered columns would each wait for memory. Instead, a first pass copies x to a
// stage, once for each such entry. The stage has a bin for each band of columns, so that pass reads
// x from cache; and a bin is in the order of the entries, so the product reads it as a stream. This
// is propagation blocking (Beamer, Asanovic and Patterson, IPDPS 2017).
namespace meshla::host {

/// Whether fetching these entries of x in turn would mostly miss the cache.
bool is_scattered(std::span<const LocalIndex> columns, Index scalar_bytes);

/// Deals the entries of several tasks into bins. Tasks may call at the same time.
class Binning {
 public:
  Binning(Index tasks, Index cols, Index scalar_bytes);

  void count(Index task, std::span<const LocalIndex> columns);
  /// Once all have been counted. The sources are left for the caller to allocate.
  Stage plan();
  /// In the order in which they were counted. Each column becomes a place in the stage.
  void place(Index task, std::span<LocalIndex> columns, const Stage& stage);

 private:
  int shift_;
  Index cols_;
  /// For each task and bin, first a count and then the next place.
  std::vector<std::vector<Index>> next_;
};

}  // namespace meshla::host

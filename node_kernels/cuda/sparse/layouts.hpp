#pragma once

#include <functional>
#include <span>
#include <vector>

#include "node_kernels/cuda/device/sheet.hpp"

// How a sparse matrix is cut into tasks for the device, after Lu and Liu's DASP (SC 2023).
namespace meshla::cuda {

/// The parts of long rows come first, so that a part's number is its task's. Empty rows come last,
/// so that a product which leaves them alone can stop early.
template <class Task>
struct TaskList {
  std::vector<Task> all;
  Index parts = 0;
  Index with_entries = 0;
  std::vector<SplitRow> split_rows;
};

struct SheetLayout {
  TaskList<Sheet> sheets;
  std::vector<std::uint16_t> words;
  /// With padding.
  Index entries = 0;
};

/// For a matrix of one sample.
SheetLayout lay_out_sheets(const Pattern& pattern);

/// Calls `visit` for each sheet of that layout in turn, with the entry of the pattern that each of
/// its slots holds, or -1 for padding.
void for_each_sheet(const Pattern& pattern,
                    const std::function<void(std::span<const Index>)>& visit);

/// For an ensemble, whose values stay in the pattern's order and count from its first.
TaskList<Segment> lay_out_segments(const Pattern& pattern);

}  // namespace meshla::cuda

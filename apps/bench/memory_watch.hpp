#pragma once

#include <optional>

#include "meshla/scalar.hpp"

namespace meshla::bench {

/// Follows the resident memory of this process by the kernel's own high-water mark, so that nothing
/// escapes it: workspace, padding, thread stacks, MPI's buffers.
class MemoryWatch {
 public:
  MemoryWatch();

  /// The most bytes that were resident since construction, less those resident then. Nothing if the
  /// kernel does not let the mark be reset.
  std::optional<Index> peak_growth() const;

 private:
  std::optional<Index> start_;
};

}  // namespace meshla::bench

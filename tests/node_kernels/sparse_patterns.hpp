#pragma once

#include <functional>
#include <string>
#include <vector>

#include "meshla/sparse_kernels.hpp"
#include "tests/support/random.hpp"

namespace meshla::test {

/// A pattern with its storage.
class OwnedPattern {
 public:
  /// `columns_of(row)` may be in any order, and repeat columns or go outside the matrix. The first
  /// row starts after `unused` entries.
  OwnedPattern(std::string name, Index rows, Index cols, Index unused,
               const std::function<std::vector<Index>(Index)>& columns_of);

  const std::string& name() const { return name_; }
  Pattern view() const { return {cols_, starts_, columns_}; }

 private:
  std::string name_;
  Index cols_;
  std::vector<Index> starts_;
  std::vector<LocalIndex> columns_;
};

/// Empty, square and rectangular; stencils, blocks and scattered rows of all classes.
std::vector<OwnedPattern> sparse_patterns(Random& random);

}  // namespace meshla::test

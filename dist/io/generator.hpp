#pragma once

#include <optional>
#include <string_view>

#include "dist/io/sparse_generator.hpp"

namespace meshla::io {

/// A matrix that is given by a name and a size, such as "random:300x200".
struct Generator {
  enum class Kind { random, spd, sparse };

  Kind kind;
  Index rows;
  Index cols;
  SparseGenerator sparse{};

  /// Nothing if `source` looks like a path. Throws an input error if it is a malformed generator.
  static std::optional<Generator> parse(std::string_view source);
};

}  // namespace meshla::io

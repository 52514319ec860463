#pragma once

#include <optional>
#include <string_view>

#include "meshla/matrix.hpp"

namespace meshla::io {

/// A matrix that is given by a name and a size, such as "random:300x200".
struct Generator {
  enum class Kind { random, spd, poisson3d };

  Kind kind;
  Index rows;
  Index cols;

  /// Nothing if `source` looks like a path. Throws an input error if it is a malformed generator.
  static std::optional<Generator> parse(std::string_view source);

  template <Scalar T>
  void fill(const MatrixRef<T>& a) const;
};

}  // namespace meshla::io

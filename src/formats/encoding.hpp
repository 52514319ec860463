#pragma once

#include <span>
#include <string>
#include <string_view>

#include "src/formats/header.hpp"

namespace meshla::formats {

/// How to write an array. A file is its header and then its values column by column, in pieces that
/// any thread or rank can encode.
struct Encoding {
  Format format = Format::matrix_market;
  bool gzipped = false;

  /// Goes by the extension, and throws an input error for an unknown one.
  static Encoding for_path(std::string_view path);

  /// `one_dimensional` applies to a single column in NumPy's format.
  template <Scalar T>
  std::string header(Index rows, Index cols, bool one_dimensional) const;

  /// Replaces `bytes`, whose capacity it reuses.
  template <Scalar T>
  void encode(std::span<const T> values, std::string& bytes) const;
};

}  // namespace meshla::formats

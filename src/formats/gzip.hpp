#pragma once

#include <string>
#include <string_view>

#include "src/formats/input_stream.hpp"

namespace meshla::formats {

inline constexpr std::string_view gzip_magic = "\x1f\x8b";
/// Deflate spends at least two bits on a match of 258 bytes.
inline constexpr double largest_gzip_ratio = 1032;

/// Inflates `start` and then `rest`. It yields all that comes before a fault, and then throws.
ByteSource gunzip(std::string_view start, ByteSource rest);

/// One gzip member. Members in a row are a gzip file, so each rank can compress its own text.
std::string gzip(std::string_view text);

}  // namespace meshla::formats

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "meshla/scalar.hpp"

namespace meshla::formats {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/// Changes only ASCII letters, whatever the locale.
std::string lowercase(std::string_view text);

/// The value of `word`, if it is all digits and at most `largest_extent`.
std::optional<Index> parse_extent(std::string_view word);

/// The start of a file's text, quoted, for a message. Bytes outside ASCII are spelt out, since a
/// look-alike such as a no-break space may be the fault.
std::string excerpt(std::string_view text);

}  // namespace meshla::formats

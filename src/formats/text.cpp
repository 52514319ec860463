#include "src/formats/text.hpp"

#include <fmt/format.h>

#include <charconv>

#include "src/formats/header.hpp"

namespace meshla::formats {

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::optional<Index> parse_extent(std::string_view word) {
  Index value = -1;
  const char* const end = word.data() + word.size();
  const bool whole = std::from_chars(word.data(), end, value).ptr == end;
  if (whole && value >= 0 && value <= largest_extent) return value;
  return std::nullopt;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace meshla::formats

#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "meshla/error.hpp"

namespace meshla::fuzz {

/// An exception that escapes makes libFuzzer stop, and save the input.
inline void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

/// What `parse` returns, or nothing if it refuses its input properly.
template <class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    expect(error.kind() == Error::Kind::input, "bad input is an input error");
    expect(std::all_of(message.begin(), message.end(), [](char c) { return c >= ' ' && c <= '~'; }),
           "a message is one line of plain text");
    return std::nullopt;
  }
}

}  // namespace meshla::fuzz

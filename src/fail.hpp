#pragma once

#include <fmt/format.h>

#include <utility>

#include "meshla/error.hpp"

namespace meshla {

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws an input error unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(Error::Kind::input, format, std::forward<Args>(args)...);
}

}  // namespace meshla

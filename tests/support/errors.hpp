#pragma once

#include <gmock/gmock.h>

#include <string>

#include "meshla/error.hpp"

namespace meshla::test {

/// For EXPECT_THAT on a lambda: it throws an Error of this kind, whose message holds `text`.
inline auto fails_with(Error::Kind kind, const std::string& text = {}) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind),
                     testing::ResultOf([](const Error& error) { return std::string(error.what()); },
                                       testing::HasSubstr(text))));
}

}  // namespace meshla::test

#pragma once

#include <string>

#include "src/fail.hpp"

namespace meshla::io {

/// Returns `step()`, and puts `name`, quoted and escaped, before the message of any error.
template <class Step>
auto naming(const std::string& name, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.kind(), "{:?}: {}", name, error.what());
  }
}

}  // namespace meshla::io

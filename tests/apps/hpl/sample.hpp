#pragma once

#include <map>
#include <sstream>
#include <string>

#include "apps/hpl/input.hpp"

namespace meshla::test {

/// New text for lines, by their numbers.
using Changes = std::map<int, std::string>;

/// An HPL.dat for N = 100 and NB = 8 on one rank, but for the changes.
inline std::string sample_input(const Changes& changes = {}, const std::string& line_end = "\n") {
  std::istringstream lines(hpl::format_input(100, 8, {1, 1}, "a sample"));
  std::string text;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    text += (changes.contains(number) ? changes.at(number) : line) + line_end;
  }
  return text;
}

}  // namespace meshla::test

#include "src/formats/line_scanner.hpp"

#include <algorithm>
#include <locale>
#include <sstream>
#include <string>

#include "src/formats/header.hpp"

namespace meshla::formats {
namespace {

std::string_view comma_hint(std::string_view word) {
  if (word.find_first_of(",;") == std::string_view::npos) return "";
  return " (write decimals with a point, and put blanks between numbers)";
}

}  // namespace

std::string_view LineScanner::take_word(std::string_view what) {
  const char* const begin = at_;
  while (!ends_word(*at_)) ++at_;
  if (at_ == begin) fail_at(line_, "{} is missing", what);
  return {begin, at_};
}

template <std::floating_point R>
R LineScanner::unusual_real() {
  const std::string_view word = take_word("a value");
  // from_chars takes neither a plus sign nor Fortran's exponent letter.
  std::string plain(word.substr(word.starts_with('+') && !word.starts_with("+-") ? 1 : 0));
  std::replace_if(
      plain.begin(), plain.end(), [](char c) { return c == 'd' || c == 'D'; }, 'e');
  const char* const end = plain.data() + plain.size();

  R value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) {
    fail_at(line_, "{} is not a number{}", excerpt(word), comma_hint(word));
  }
  if (error == std::errc::result_out_of_range) {
    // Underflow is only rounding, but from_chars reports it as it does overflow.
    std::istringstream stream(plain);
    stream.imbue(std::locale::classic());
    stream >> value;
    if (std::abs(value) < 1) return value;
    fail_at(line_, "{} is outside the range of {}", excerpt(word), precision_name<R>);
  }
  if (!std::isfinite(value)) fail_at(line_, "{} is not a finite number", excerpt(word));
  return value;
}

template float LineScanner::unusual_real<float>();
template double LineScanner::unusual_real<double>();

void LineScanner::reject_integer(std::string_view what, Index lowest, Index highest) {
  const std::string_view word = take_word(what);
  fail_at(line_, "{} is {}, but must be an integer from {} to {}{}", what, excerpt(word), lowest,
          highest, comma_hint(word));
}

void LineScanner::reject_surplus(std::string_view expected) {
  fail_at(line_, "expected only {}, but {} follows", expected, excerpt(take_word("text")));
}

}  // namespace meshla::formats

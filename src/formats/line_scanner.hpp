#pragma once

#include <charconv>
#include <cmath>
#include <string_view>

#include "meshla/scalar.hpp"
#include "src/fail.hpp"
#include "src/formats/text.hpp"

namespace meshla::formats {

template <class... Args>
[[noreturn]] void fail_at(Index line, fmt::format_string<Args...> format, Args&&... args) {
  fail(Error::Kind::input, "line {}: {}", line, fmt::format(format, std::forward<Args>(args)...));
}

constexpr bool ends_data(char c) { return c == '\n' || c == '%'; }

/// Reads numbers from lines in which % starts a comment. Well-formed numbers take the inline paths.
class LineScanner {
 public:
  /// `text` ends with a newline, which spares each step a check for the end.
  LineScanner(std::string_view text, Index first_line)
      : at_(text.data()), end_(text.data() + text.size()), line_(first_line) {}

  Index line() const { return line_; }

  /// Passes over blank lines and comments. There must be data ahead.
  void find_data() {
    for (skip_blanks(); ends_data(*at_); skip_blanks()) next_line();
  }

  /// Moves to the next line, and throws if this one holds more than `expected`.
  void end_line(std::string_view expected) {
    skip_blanks();
    if (!ends_data(*at_)) reject_surplus(expected);
    next_line();
  }

  Index integer(std::string_view what, Index lowest, Index highest) {
    skip_blanks();
    Index value = 0;
    const auto [stop, error] = std::from_chars(at_ + (*at_ == '+' ? 1 : 0), end_, value);
    if (error != std::errc{} || !ends_word(*stop) || value < lowest || value > highest) {
      reject_integer(what, lowest, highest);
    }
    at_ = stop;
    return value;
  }

  /// Always finite.
  template <std::floating_point R>
  R real() {
    skip_blanks();
    R value = 0;
    const auto [stop, error] = std::from_chars(at_, end_, value);
    if (error != std::errc{} || !ends_word(*stop) || !std::isfinite(value))
      return unusual_real<R>();
    at_ = stop;
    return value;
  }

 private:
  static constexpr bool ends_word(char c) { return ends_data(c) || is_blank(c); }

  void skip_blanks() {
    while (is_blank(*at_)) ++at_;
  }

  void next_line() {
    while (*at_ != '\n') ++at_;
    ++at_;
    ++line_;
  }

  /// Throws if the line has no more.
  std::string_view take_word(std::string_view what);
  template <std::floating_point R>
  R unusual_real();
  [[noreturn]] void reject_integer(std::string_view what, Index lowest, Index highest);
  [[noreturn]] void reject_surplus(std::string_view expected);

  const char* at_;
  const char* end_;
  Index line_;
};

}  // namespace meshla::formats

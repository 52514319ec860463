#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace meshla::formats {

/// Fills the front of a buffer and returns how much of it, which is 0 only at the end.
using ByteSource = std::function<std::size_t(std::span<char>)>;

/// Buffered bytes, read once from front to back, and inflated if they are in gzip's format.
class InputStream {
 public:
  static constexpr std::size_t longest_line = 256 << 10;

  explicit InputStream(ByteSource source, double size = std::numeric_limits<double>::infinity());
  static InputStream open(const std::string& path);

  /// The stream yields no more bytes than this in all.
  double size_bound() const { return size_bound_; }

  /// The next `count` bytes, at most `longest_line`, or all that are left.
  std::string_view peek(std::size_t count);
  /// One or more whole lines, or nothing at the end. The last one of all may lack its newline.
  std::string_view peek_lines();
  /// Passes over bytes that were peeked at.
  void skip(std::size_t count) { begin_ += count; }

  /// Returns how many bytes it read: all that were asked for, unless the stream ended.
  std::size_t read(std::span<char> to);

 private:
  std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  bool refill();

  ByteSource source_;
  double size_bound_;
  /// Not cleared, so that a short stream touches little of it.
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(longest_line);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace meshla::formats

#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "meshla/scalar.hpp"

namespace meshla::formats {

/// Fills the front of a buffer and returns how much of it, which is 0 only at the end.
using ByteSource = std::function<std::size_t(std::span<char>)>;

/// Tells whether two nodes see one file under a name, or each its own. It leaves out the device,
/// whose number differs between the clients of a network file system.
struct FileIdentity {
  Index inode = 0;
  Index size = 0;
  Index modified_seconds = 0;
  Index modified_nanoseconds = 0;

  bool operator==(const FileIdentity&) const = default;
};

/// Buffered bytes, which are inflated if they are in gzip's format.
class InputStream {
 public:
  static constexpr std::size_t longest_line = 256 << 10;

  explicit InputStream(ByteSource source, double size = std::numeric_limits<double>::infinity());
  static InputStream open(const std::string& path);

  /// The stream yields no more bytes than this in all.
  double size_bound() const { return size_bound_; }

  /// Only for a file that is not compressed, which alone can `seek`.
  const std::optional<FileIdentity>& identity() const { return identity_; }
  Index position() const { return fetched_ - std::ssize(buffered()); }
  void seek(Index position);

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
  std::size_t fetch(std::span<char> to);
  bool refill();

  ByteSource source_;
  double size_bound_;
  bool inflates_ = false;
  std::optional<FileIdentity> identity_;
  std::function<void(Index)> seek_source_;
  Index fetched_ = 0;
  /// Not cleared, so that a short stream touches little of it.
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(longest_line);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace meshla::formats

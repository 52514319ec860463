#pragma once

#include <memory>
#include <span>

#include "src/formats/header.hpp"
#include "src/formats/input_stream.hpp"

namespace meshla::formats {

/// A place in a file, by what comes before it.
struct Bookmark {
  Index bytes = 0;
  Index entries = 0;
  Index lines = 0;
};

/// Cuts a matrix file into pieces. That is cheap next to decoding them, which can be shared out.
class Reader {
 public:
  /// Tells the format by the content, and reads the header. Refuses one that promises more entries
  /// than the stream has room for, before anyone allocates for them.
  static std::unique_ptr<Reader> open(InputStream stream);

  virtual ~Reader() = default;

  const Header& header() const { return header_; }

  /// Makes `piece` the next `count` entries, or else those before a fault.
  void take(Index count, Piece& piece);

  /// After the last entry: throws unless the file ends there, intact.
  virtual void finish() = 0;

  // With these, several readers can share a file whose stream can seek.
  virtual Bookmark bookmark() const = 0;
  /// Goes to the end of the first `entries` entries, by way of a bookmark that is not past that.
  virtual void seek(Bookmark from, Index entries) = 0;
  /// Marks the first line at or after each of first + stride, first + 2 stride, and so on. Entries
  /// and lines count from the first line at or after `first`. Returns how many it set before the
  /// end or a fault, and none if the format needs none.
  virtual Index survey(Index /*first*/, Index /*stride*/, std::span<Bookmark> /*marks*/) {
    return 0;
  }

 protected:
  /// Keeps `piece` valid even if it throws.
  virtual void cut(Index count, Piece& piece) = 0;

  Header header_;
  /// The entries in earlier pieces.
  Index taken_ = 0;
};

/// Sets the first `piece.entries` values, for a file without coordinates. T is complex if the file
/// is. Throws for a value that is malformed, or is not finite in T.
template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values);

/// Likewise, for a file with coordinates. Mirror images are left to the caller.
template <Scalar T>
void decode_entries(const Header& header, const Piece& piece, std::span<Entry<T>> entries);

}  // namespace meshla::formats

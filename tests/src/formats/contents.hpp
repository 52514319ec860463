#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "src/formats/reader.hpp"

namespace meshla::test {

template <Scalar T>
struct Contents {
  formats::Header header;
  /// In the order of the file.
  std::vector<T> values;
  /// Empty unless the file has coordinates.
  std::vector<formats::Entry<T>> entries;
};

/// Reads to the end, `count` entries at a time. Gives no values if T is real and the file is not.
template <Scalar T>
Contents<T> rest_of(formats::Reader& reader, Index count) {
  const formats::Header& header = reader.header();
  Contents<T> contents{header, {}, {}};
  if (!Complex<T> && header.field == formats::Field::complex) return contents;

  for (formats::Piece piece; reader.bookmark().entries < header.entries;) {
    reader.take(std::min(count, header.entries - reader.bookmark().entries), piece);
    if (header.storage == formats::Storage::coordinates) {
      std::vector<formats::Entry<T>> entries(piece.entries);
      formats::decode_entries<T>(header, piece, entries);
      for (const formats::Entry<T>& entry : entries) {
        contents.entries.push_back(entry);
        contents.values.push_back(entry.value);
      }
    } else {
      std::vector<T> values(piece.entries);
      formats::decode_values<T>(header, piece, values);
      contents.values.insert(contents.values.end(), values.begin(), values.end());
    }
    if (piece.fault) std::rethrow_exception(piece.fault);
  }
  reader.finish();
  return contents;
}

/// Reads from a source that yields `step` bytes at a time.
template <Scalar T>
Contents<T> contents_of(std::string_view file, std::size_t step = 1 << 20, Index count = 3) {
  const auto reader = formats::Reader::open(formats::InputStream([&](std::span<char> to) {
    const std::size_t copied = file.copy(to.data(), std::min(step, to.size()));
    file.remove_prefix(copied);
    return copied;
  }));
  return rest_of<T>(*reader, count);
}

}  // namespace meshla::test

#include <algorithm>
#include <utility>
#include <vector>

#include "src/fail.hpp"
#include "src/formats/npy.hpp"
#include "src/formats/text.hpp"

namespace meshla::formats::npy {
namespace {

constexpr std::size_t longest_header = 65535;

/// The header's Python literal, such as {'descr': '<f8', 'fortran_order': False, 'shape': (3,), }.
class Dictionary {
 public:
  explicit Dictionary(std::string text) : text_(std::move(text)) {
    std::replace(text_.begin(), text_.end(), '"', '\'');
    std::erase_if(text_, [](char c) { return is_blank(c) || c == '\n'; });
  }

  std::string_view descr() const {
    require(!value("descr").starts_with('['), "an array of records is not a matrix");
    return enclosed("descr", '\'', '\'');
  }

  bool fortran_order() const {
    const std::string_view word = value("fortran_order");
    if (!word.starts_with("True") && !word.starts_with("False")) reject("fortran_order");
    return word.starts_with("True");
  }

  std::vector<Index> shape() const {
    std::vector<Index> extents;
    for (std::string_view rest = enclosed("shape", '(', ')'); !rest.empty();) {
      std::string_view word = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(rest.size(), word.size() + 1));
      if (word.ends_with('L')) word.remove_suffix(1);  // Python 2's long integers.
      const std::optional<Index> extent = parse_extent(word);
      if (!extent) reject("shape");
      extents.push_back(*extent);
    }
    return extents;
  }

 private:
  [[noreturn]] static void reject(std::string_view key) {
    fail(Error::Kind::input, "the .npy header has no valid '{}'", key);
  }

  /// From the value of `key` to the end.
  std::string_view value(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = text_.find(label);
    if (at == std::string::npos) reject(key);
    return std::string_view(text_).substr(at + label.size());
  }

  std::string_view enclosed(std::string_view key, char opening, char closing) const {
    const std::string_view text = value(key);
    const std::size_t end = text.find(closing, 1);
    if (!text.starts_with(opening) || end == std::string_view::npos) reject(key);
    return text.substr(1, end - 1);
  }

  std::string text_;
};

class BinaryReader final : public Reader {
 public:
  explicit BinaryReader(InputStream stream) : stream_(std::move(stream)) {
    const Dictionary dictionary(read_header_text());
    const std::vector<Index> shape = dictionary.shape();
    require(shape.size() == 1 || shape.size() == 2,
            "the array has {} dimensions, but a matrix has 1 or 2", shape.size());
    header_.format = Format::npy;
    header_.binary = parse_dtype(dictionary.descr());
    header_.field = header_.binary.kind == 'c' ? Field::complex : Field::real;
    header_.one_dimensional = shape.size() == 1;
    header_.rows = shape[0];
    header_.cols = header_.one_dimensional ? 1 : shape[1];
    header_.storage =
        dictionary.fortran_order() || header_.cols == 1 ? Storage::by_columns : Storage::by_rows;

    const double entries = static_cast<double>(header_.rows) * static_cast<double>(header_.cols);
    require(entries <= largest_extent &&
                entries * static_cast<double>(header_.binary.bytes) <= stream_.size_bound(),
            "too few entries: the file is too short for its shape of {} x {}", header_.rows,
            header_.cols);
    header_.entries = header_.rows * header_.cols;
  }

  void finish() override {
    require(stream_.peek(1).empty(), "too many entries: the file goes on past its shape of {} x {}",
            header_.rows, header_.cols);
  }

  Bookmark bookmark() const override { return {stream_.position(), taken_}; }

  void seek(Bookmark from, Index entries) override {
    stream_.seek(from.bytes + (entries - from.entries) * header_.binary.bytes);
    taken_ = entries;
  }

 private:
  std::string read_exactly(std::size_t count) {
    std::string bytes(count, '\0');
    require(stream_.read(bytes) == count, "the file ends within the .npy header");
    return bytes;
  }

  std::string read_header_text() {
    const auto version = static_cast<unsigned char>(read_exactly(magic.size() + 2)[magic.size()]);
    require(version >= 1 && version <= 3, "version {} of the .npy format is unknown", version);
    const std::string little_endian = read_exactly(version == 1 ? 2 : 4);
    std::size_t length = 0;
    for (std::size_t i = 0; i < little_endian.size(); ++i) {
      length |= std::size_t{static_cast<unsigned char>(little_endian[i])} << (8 * i);
    }
    require(length <= longest_header, "the .npy header is longer than {} bytes", longest_header);
    return read_exactly(length);
  }

  void cut(Index count, Piece& piece) override {
    piece.origin = taken_;
    piece.bytes.resize(static_cast<std::size_t>(count * header_.binary.bytes));
    piece.entries = static_cast<Index>(stream_.read(piece.bytes)) / header_.binary.bytes;
    require(piece.entries == count, "too few entries: the file ends after {} of {}",
            taken_ + piece.entries, header_.entries);
  }

  InputStream stream_;
};

}  // namespace

std::unique_ptr<Reader> open(InputStream stream) {
  return std::make_unique<BinaryReader>(std::move(stream));
}

}  // namespace meshla::formats::npy

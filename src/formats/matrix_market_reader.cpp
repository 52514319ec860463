#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <utility>

#include "src/formats/line_scanner.hpp"
#include "src/formats/matrix_market.hpp"

namespace meshla::formats::matrix_market {
namespace {

/// Bounds a piece whatever stands between its entries: 65536 lines of the format's 1024 bytes.
constexpr std::size_t longest_piece = 64 << 20;

std::string_view first_line(std::string_view text) {
  const std::size_t newline = text.find('\n');
  return newline == std::string_view::npos ? text : text.substr(0, newline + 1);
}

bool holds_data(std::string_view line) {
  for (const char c : line) {
    if (!is_blank(c)) return !ends_data(c);
  }
  return false;
}

/// The number of whole `lines`, if each starts with its data. The compiler vectorizes this loop.
std::optional<Index> count_plain_lines(std::string_view lines) {
  const auto may_lack_data = [](char first) { return static_cast<signed char>(first) <= '%'; };
  std::uint16_t count = 1;
  unsigned char irregular = may_lack_data(lines[0]) ? 1 : 0;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const unsigned char starts = lines[i - 1] == '\n' ? 1 : 0;
    count += starts;
    irregular |= may_lack_data(lines[i]) ? starts : 0;
  }
  return irregular != 0 ? std::nullopt : std::optional<Index>(count);
}

/// Counts the lines of `text` that start within `most_bytes`, up to the last of `most_entries`.
Bookmark count_lines(std::string_view text, Index most_bytes, Index most_entries) {
  most_bytes = std::min(most_bytes, std::ssize(text));
  Bookmark end;
  const auto goes_on = [&](Index limit) { return end.bytes < limit && end.entries < most_entries; };
  while (goes_on(most_bytes)) {
    // A stretch cannot hold more entries than bytes.
    const Index length =
        std::min({Index{4096}, most_bytes - end.bytes, most_entries - end.entries});
    const std::string_view stretch = text.substr(end.bytes, length);
    const std::string_view lines = stretch.substr(0, stretch.rfind('\n') + 1);
    if (const auto count = lines.empty() ? std::nullopt : count_plain_lines(lines)) {
      end = {end.bytes + std::ssize(lines), end.entries + *count, end.lines + *count};
      continue;
    }
    for (const Index limit = end.bytes + length; goes_on(limit); ++end.lines) {
      const std::string_view line = first_line(text.substr(end.bytes));
      end.entries += holds_data(line) ? 1 : 0;
      end.bytes += std::ssize(line);
    }
  }
  return end;
}

template <class Meaning>
Meaning read_keyword(std::istream& banner, std::string_view what,
                     std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  std::string word;
  banner >> word;
  std::string known;
  for (const auto& [keyword, meaning] : choices) {
    if (word == keyword) return meaning;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", keyword);
  }
  fail_at(1, "the banner's {} is {}; expected {}", what, word.empty() ? "missing" : excerpt(word),
          known);
}

Header parse_banner(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  std::istringstream banner(
      lowercase(line.substr(std::min(line.find_first_not_of("% \t"), line.size()))));

  std::string word;
  if (!(banner >> word) || word != "matrixmarket") {
    fail_at(1, "expected a %%MatrixMarket banner in ASCII or UTF-8, or a .npy file, but found {}",
            excerpt(line.substr(0, line.find_first_of("\r\n"))));
  }
  Header header;
  header.format = read_keyword<Format>(banner, "object", {{"matrix", Format::matrix_market}});
  header.storage = read_keyword<Storage>(
      banner, "format", {{"array", Storage::by_columns}, {"coordinate", Storage::coordinates}});
  header.field = read_keyword<Field>(banner, "field",
                                     {{"real", Field::real},
                                      {"double", Field::real},
                                      {"integer", Field::real},
                                      {"unsigned-integer", Field::real},
                                      {"complex", Field::complex},
                                      {"pattern", Field::pattern}});
  header.symmetry = read_keyword<Symmetry>(banner, "symmetry",
                                           {{"general", Symmetry::general},
                                            {"symmetric", Symmetry::symmetric},
                                            {"skew-symmetric", Symmetry::skew},
                                            {"hermitian", Symmetry::hermitian}});
  if (banner >> word) {
    if (line.find('\r') < line.find_last_not_of(" \t\r\n")) {
      fail_at(1, "it ends in a lone CR, but lines must end in LF or CRLF");
    }
    fail_at(1, "{} follows the five words of the banner", excerpt(word));
  }
  if (header.field == Field::pattern && header.storage != Storage::coordinates) {
    fail_at(1, "a pattern matrix must be in coordinate format");
  }
  return header;
}

/// Wide enough for the product of two extents.
__extension__ using WideCount = __int128;

WideCount entries_in_array(const Header& header) {
  const WideCount rows = header.rows;
  if (header.symmetry == Symmetry::general) return rows * header.cols;
  return rows * (header.symmetry == Symmetry::skew ? rows - 1 : rows + 1) / 2;
}

class TextReader final : public Reader {
 public:
  explicit TextReader(InputStream stream) : stream_(std::move(stream)) {
    const std::string_view banner = first_line(peek_lines());
    require(!banner.empty(), "the file is empty");
    header_ = parse_banner(banner);
    skip_line(banner);
    read_size_line();
  }

  void finish() override {
    if (!peek_data_line().empty()) {
      fail_at(line_, "too many entries: the size line promises {}", header_.entries);
    }
  }

  Bookmark bookmark() const override { return {stream_.position(), taken_, line_ - 1}; }

  void seek(Bookmark from, Index entries) override {
    stream_.seek(from.bytes);
    line_ = from.lines + 1;
    taken_ = from.entries;
    Piece passed;
    cut(entries - taken_, passed);
    taken_ = entries;
  }

  Index survey(Index first, Index stride, std::span<Bookmark> marks) override {
    Index count = 0;
    try {
      stream_.seek(first - 1);
      stream_.skip(first_line(peek_lines()).size());
      for (Bookmark here{stream_.position()}; count < std::ssize(marks);) {
        if (!pass_lines(first + (count + 1) * stride, here)) break;
        marks[count++] = here;
      }
    } catch (const Error& error) {
      // Whoever cuts the piece will meet the fault again, and know its line.
      if (error.kind() != Error::Kind::input) throw;
    }
    return count;
  }

 private:
  /// Counts the lines that start before the byte `end`. False if the file ends first.
  bool pass_lines(Index end, Bookmark& here) {
    while (here.bytes < end) {
      const std::string_view text = peek_lines();
      if (text.empty()) return false;
      const Bookmark passed = count_lines(text, end - here.bytes, largest_extent);
      here = {here.bytes + passed.bytes, here.entries + passed.entries, here.lines + passed.lines};
      stream_.skip(passed.bytes);
    }
    return true;
  }

  std::string_view peek_lines() {
    try {
      return stream_.peek_lines();
    } catch (const Error& error) {
      fail(error.kind(), "line {}: {}", line_, error.what());
    }
  }

  void skip_line(std::string_view line) {
    stream_.skip(line.size());
    ++line_;
  }

  /// Empty at the end of the file.
  std::string_view peek_data_line() {
    for (;;) {
      const std::string_view line = first_line(peek_lines());
      if (line.empty() || holds_data(line)) return line;
      skip_line(line);
    }
  }

  void read_size_line() {
    const std::string_view line = peek_data_line();
    if (line.empty()) fail_at(line_ - 1, "the file ends before the size line");
    const std::string text = std::string(line) + '\n';
    LineScanner scanner(text, line_);
    header_.rows = scanner.integer("the number of rows", 0, largest_extent);
    header_.cols = scanner.integer("the number of columns", 0, largest_extent);
    const bool sparse = header_.storage == Storage::coordinates;
    const WideCount entries = sparse ? scanner.integer("the number of entries", 0, largest_extent)
                                     : entries_in_array(header_);
    scanner.end_line(sparse ? "rows, columns and entries" : "the rows and columns of an array");

    if (header_.symmetry != Symmetry::general && header_.rows != header_.cols) {
      fail_at(line_, "a matrix with a symmetry must be square, not {} x {}", header_.rows,
              header_.cols);
    }
    // An entry takes at least a digit and a newline.
    if (entries > largest_extent || 2 * static_cast<double>(entries) > stream_.size_bound()) {
      fail_at(line_, "too few entries: the file is too short for the {} on the size line", entries);
    }
    header_.entries = static_cast<Index>(entries);
    skip_line(line);
  }

  void cut(Index count, Piece& piece) override {
    piece.bytes.clear();
    piece.origin = line_;
    while (piece.entries < count) {
      if (piece.bytes.size() > longest_piece) {
        fail_at(line_, "the last {} entries took more than {} MiB of text", piece.entries,
                longest_piece >> 20);
      }
      const std::string_view text = peek_lines();
      if (text.empty()) {
        fail_at(line_ - 1, "too few entries: the file ends after {} of {}", taken_ + piece.entries,
                header_.entries);
      }
      const Bookmark used = count_lines(text, std::ssize(text), count - piece.entries);
      piece.entries += used.entries;
      line_ += used.lines;
      piece.bytes += text.substr(0, used.bytes);
      if (piece.bytes.back() != '\n') piece.bytes += '\n';
      stream_.skip(used.bytes);
    }
  }

  InputStream stream_;
  /// The number of the next line in the stream.
  Index line_ = 1;
};

}  // namespace

std::unique_ptr<Reader> open(InputStream stream) {
  return std::make_unique<TextReader>(std::move(stream));
}

}  // namespace meshla::formats::matrix_market

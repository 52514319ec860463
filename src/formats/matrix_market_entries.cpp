#include <charconv>

#include "src/formats/line_scanner.hpp"
#include "src/formats/matrix_market.hpp"

namespace meshla::formats::matrix_market {
namespace {

/// The longest number that to_chars writes, such as -2.2250738585072014e-308, and a separator.
constexpr std::size_t longest_number = 25;

template <Scalar T>
T read_value(LineScanner& scanner, Field field) {
  if (field == Field::pattern) return T{1};
  const auto real = scanner.real<Real<T>>();
  if constexpr (Complex<T>) {
    if (field == Field::complex) return {real, scanner.real<Real<T>>()};
  }
  return real;
}

/// Writes the shortest digits that read back as the same number.
template <std::floating_point R>
char* write_number(char* to, R value, char separator) {
  to = std::to_chars(to, to + longest_number, value).ptr;
  *to = separator;
  return to + 1;
}

}  // namespace

template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values) {
  const std::string_view expected =
      header.field == Field::complex ? "one complex value on a line" : "one real value on a line";
  LineScanner scanner(piece.bytes, piece.origin);
  for (T& value : values) {
    scanner.find_data();
    value = read_value<T>(scanner, header.field);
    scanner.end_line(expected);
  }
}

template <Scalar T>
void decode_entries(const Header& header, const Piece& piece, std::span<Entry<T>> entries) {
  const std::string_view expected = header.field == Field::pattern ? "the two indices of a pattern"
                                    : header.field == Field::real
                                        ? "two indices and a real value"
                                        : "two indices and a complex value";
  LineScanner scanner(piece.bytes, piece.origin);
  for (Entry<T>& entry : entries) {
    scanner.find_data();
    entry.line = scanner.line();
    entry.row = scanner.integer("the row index", 1, header.rows) - 1;
    entry.col = scanner.integer("the column index", 1, header.cols) - 1;
    entry.value = read_value<T>(scanner, header.field);
    scanner.end_line(expected);
    if (header.symmetry == Symmetry::skew && entry.row == entry.col && entry.value != T{}) {
      fail_at(entry.line, "the diagonal of a skew-symmetric matrix must be zero");
    }
  }
}

template <Scalar T>
std::string encode_header(Index rows, Index cols) {
  return fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n",
                     Complex<T> ? "complex" : "real", rows, cols);
}

template <Scalar T>
void encode_values(std::span<const T> values, std::string& text) {
  text.resize(values.size() * longest_number * (Complex<T> ? 2 : 1));
  char* to = text.data();
  for (const T value : values) {
    if constexpr (Complex<T>) {
      to = write_number(write_number(to, value.real(), ' '), value.imag(), '\n');
    } else {
      to = write_number(to, value, '\n');
    }
  }
  text.resize(static_cast<std::size_t>(to - text.data()));
}

#define MESHLA_INSTANTIATE(T)                                                     \
  template void decode_values(const Header&, const Piece&, std::span<T>);         \
  template void decode_entries(const Header&, const Piece&, std::span<Entry<T>>); \
  template std::string encode_header<T>(Index, Index);                            \
  template void encode_values(std::span<const T>, std::string&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::formats::matrix_market

#include "src/formats/reader.hpp"

#include <utility>

#include "src/fail.hpp"
#include "src/formats/matrix_market.hpp"
#include "src/formats/npy.hpp"

namespace meshla::formats {

std::unique_ptr<Reader> Reader::open(InputStream stream) {
  if (stream.peek(npy::magic.size()) == npy::magic) return npy::open(std::move(stream));
  require(stream.peek(2) != "PK", "this is a zip or .npz archive; unpack it, or use numpy.save");
  return matrix_market::open(std::move(stream));
}

void Reader::take(Index count, Piece& piece) {
  piece.entries = 0;
  piece.fault = nullptr;
  try {
    cut(count, piece);
  } catch (const Error&) {
    piece.fault = std::current_exception();
  }
  taken_ += piece.entries;
}

template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values) {
  const auto decode =
      header.format == Format::npy ? npy::decode_values<T> : matrix_market::decode_values<T>;
  decode(header, piece, values.first(static_cast<std::size_t>(piece.entries)));
}

template <Scalar T>
void decode_entries(const Header& header, const Piece& piece, std::span<Entry<T>> entries) {
  matrix_market::decode_entries(header, piece,
                                entries.first(static_cast<std::size_t>(piece.entries)));
}

#define MESHLA_INSTANTIATE(T)                                             \
  template void decode_values(const Header&, const Piece&, std::span<T>); \
  template void decode_entries(const Header&, const Piece&, std::span<Entry<T>>);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::formats

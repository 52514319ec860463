#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "src/fail.hpp"
#include "src/formats/npy.hpp"
#include "src/formats/text.hpp"

namespace meshla::formats::npy {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = native_order == '<' ? '>' : '<';

/// Calls `visit` with a zero of the C++ type of one real number in `type`, if there is such a type.
template <class Visit>
bool visit_component(BinaryType type, Visit visit) {
  const auto match = [&](char kind, auto zero, int components = 1) {
    if (type.kind != kind || type.bytes != components * Index{sizeof(zero)}) return false;
    visit(zero);
    return true;
  };
  return match('f', double{}) || match('f', float{}) || match('c', double{}, 2) ||
         match('c', float{}, 2) || match('i', std::int64_t{}) || match('i', std::int32_t{}) ||
         match('i', std::int16_t{}) || match('i', std::int8_t{}) || match('u', std::uint64_t{}) ||
         match('u', std::uint32_t{}) || match('u', std::uint16_t{}) || match('u', std::uint8_t{}) ||
         match('b', bool{});
}

template <class Stored>
Stored load(const Piece& piece, std::size_t index, bool swapped) {
  std::array<char, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), piece.bytes.data() + index * sizeof(Stored), sizeof(Stored));
  if (swapped) std::reverse(bytes.begin(), bytes.end());
  // To NumPy, any byte but zero is true.
  if constexpr (std::same_as<Stored, bool>) return bytes[0] != 0;
  return std::bit_cast<Stored>(bytes);
}

template <Scalar R>
[[noreturn]] void reject(const Header& header, Index entry, double value) {
  const bool by_rows = header.storage == Storage::by_rows;
  const Index row = by_rows ? entry / header.cols : entry % header.rows;
  const Index col = by_rows ? entry % header.cols : entry / header.rows;
  fail(Error::Kind::input, "row {}, column {}: {} is {}", row + 1, col + 1, value,
       std::isfinite(value) ? fmt::format("outside the range of {}", precision_name<R>)
                            : "not a finite number");
}

/// Converts the real numbers of a piece to every `stride`th element of `to`.
template <class Stored, Scalar R>
void convert(const Header& header, const Piece& piece, R* to, std::size_t stride) {
  const std::size_t components = header.field == Field::complex ? 2 : 1;
  const std::size_t count = static_cast<std::size_t>(piece.entries) * components;
  const bool swapped = header.binary.swapped;
  for (std::size_t i = 0; i < count; ++i) {
    const auto stored = load<Stored>(piece, i, swapped);
    const auto value = static_cast<R>(stored);
    if (!std::isfinite(value)) {
      reject<R>(header, piece.origin + static_cast<Index>(i / components),
                static_cast<double>(stored));
    }
    to[i * stride] = value;
  }
}

}  // namespace

BinaryType parse_dtype(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
  if (!code.empty()) {
    const BinaryType type{code.front(), parse_extent(code.substr(1)).value_or(0),
                          descr.front() == foreign_order};
    if (visit_component(type, [](auto /*zero*/) {})) return type;
  }
  fail(Error::Kind::input,
       "the dtype {} is none of float32, float64, complex64, complex128, an integer or bool",
       excerpt(descr));
}

template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values) {
  const bool lacks_imaginary = Complex<T> && header.field != Field::complex;
  if (lacks_imaginary) std::fill(values.begin(), values.end(), T{});
  auto* const reals = reinterpret_cast<Real<T>*>(values.data());
  visit_component(header.binary, [&](auto zero) {
    convert<decltype(zero)>(header, piece, reals, lacks_imaginary ? 2 : 1);
  });
}

template <Scalar T>
std::string encode_header(Index rows, Index cols, bool one_dimensional) {
  // One row or column is in both orders, and NumPy then calls it C order.
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({},{}), }}", native_order,
                  Complex<T> ? 'c' : 'f', sizeof(T), rows > 1 && cols > 1 ? "True" : "False", rows,
                  one_dimensional && cols == 1 ? "" : fmt::format(" {}", cols));
  // The values start at a multiple of 64 bytes, and the longest text fits before the second.
  constexpr std::size_t length = 128 - magic.size() - 4;
  text.resize(length - 1, ' ');
  return std::string(magic) + std::string{'\1', '\0', char{length}, '\0'} + text + '\n';
}

#define MESHLA_INSTANTIATE(T)                                             \
  template void decode_values(const Header&, const Piece&, std::span<T>); \
  template std::string encode_header<T>(Index, Index, bool);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::formats::npy

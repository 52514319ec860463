#pragma once

#include "src/formats/reader.hpp"

// The text format of https://math.nist.gov/MatrixMarket/formats.html, behind reader.hpp and
// encoding.hpp.
namespace meshla::formats::matrix_market {

std::unique_ptr<Reader> open(InputStream stream);

template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values);

template <Scalar T>
void decode_entries(const Header& header, const Piece& piece, std::span<Entry<T>> entries);

template <Scalar T>
std::string encode_header(Index rows, Index cols);

template <Scalar T>
void encode_values(std::span<const T> values, std::string& text);

}  // namespace meshla::formats::matrix_market

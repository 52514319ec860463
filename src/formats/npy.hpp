#pragma once

#include "src/formats/reader.hpp"

// NumPy's format for one array (numpy.lib.format), behind reader.hpp and encoding.hpp.
namespace meshla::formats::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

std::unique_ptr<Reader> open(InputStream stream);

/// Throws an input error for a dtype that `decode_values` does not take.
BinaryType parse_dtype(std::string_view descr);

template <Scalar T>
void decode_values(const Header& header, const Piece& piece, std::span<T> values);

/// For values that follow column by column, as they lie in memory.
template <Scalar T>
std::string encode_header(Index rows, Index cols, bool one_dimensional);

}  // namespace meshla::formats::npy

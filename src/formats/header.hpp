#pragma once

#include <exception>
#include <string>

#include "meshla/scalar.hpp"

// What the file formats have in common. Their errors give the line and the cause; the caller, who
// knows where the bytes came from, adds the name.
namespace meshla::formats {

/// The most rows or columns of a file or a generator: far past any memory, and far from overflow.
inline constexpr Index largest_extent = 100'000'000'000'000;

enum class Format { matrix_market, npy };
/// In the first two, an entry's place in the file gives its position.
enum class Storage { by_columns, by_rows, coordinates };
enum class Field { real, complex, pattern };
/// Other than general, one triangle is stored.
enum class Symmetry { general, symmetric, skew, hermitian };

/// A NumPy dtype, such as {'f', 8}.
struct BinaryType {
  char kind = 'f';
  Index bytes = 0;
  bool swapped = false;
};

/// Can be copied as bytes.
struct Header {
  Format format = Format::matrix_market;
  Storage storage = Storage::by_columns;
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  BinaryType binary{};
  bool one_dimensional = false;
  Index rows = 0;
  Index cols = 0;
  /// As stored, so without mirror images and with repeats.
  Index entries = 0;
};

/// Consecutive entries of a file, still encoded. Given the header, any thread or rank can decode
/// it.
struct Piece {
  std::string bytes;
  Index entries = 0;
  /// In text, the number of its first line; otherwise, how many entries come before it.
  Index origin = 0;
  /// Why it is shorter than was asked. To be thrown after decoding, which may find an earlier
  /// fault.
  std::exception_ptr fault;
};

/// Indices count from 0, lines from 1.
template <Scalar T>
struct Entry {
  Index row;
  Index col;
  Index line;
  T value;
};

/// The entry across the diagonal from one that is `value`.
template <Scalar T>
constexpr T mirrored(Symmetry symmetry, T value) {
  if (symmetry == Symmetry::skew) return T{} - value;
  return symmetry == Symmetry::hermitian ? conjugate(value) : value;
}

/// For messages about values that do not fit in T.
template <Scalar T>
inline constexpr const char* precision_name =
    std::same_as<Real<T>, float> ? "single precision" : "double precision";

}  // namespace meshla::formats

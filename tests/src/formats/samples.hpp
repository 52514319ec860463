#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <string>
#include <string_view>

namespace meshla::test {

/// A Matrix Market file of a `kind` such as "array real general".
inline std::string mtx(std::string_view kind, std::string_view body) {
  return fmt::format("%%MatrixMarket matrix {}\n{}", kind, body);
}

template <class Stored>
std::string binary(std::initializer_list<Stored> values, std::endian order = std::endian::little) {
  std::string bytes;
  for (const Stored& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    if (order != std::endian::native) std::reverse(bytes.end() - sizeof(value), bytes.end());
  }
  return bytes;
}

/// A .npy file as numpy.save lays it out. `order` is 'C' or 'F'.
inline std::string npy(std::string_view descr, char order, std::string_view shape,
                       std::string_view values) {
  const std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", descr,
                  order == 'F' ? "True" : "False", shape);
  return fmt::format("\x93NUMPY\1{0}v{0}{1:117}\n{2}", '\0', dictionary, values);
}

}  // namespace meshla::test

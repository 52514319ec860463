#include "src/formats/encoding.hpp"

#include "src/fail.hpp"
#include "src/formats/gzip.hpp"
#include "src/formats/matrix_market.hpp"
#include "src/formats/npy.hpp"
#include "src/formats/text.hpp"

namespace meshla::formats {

Encoding Encoding::for_path(std::string_view path) {
  const std::string name = lowercase(path);
  if (name.ends_with(".npy")) return {Format::npy, false};
  if (name.ends_with(".mtx.gz")) return {Format::matrix_market, true};
  require(name.ends_with(".mtx"), "cannot write: the name must end in .mtx, .mtx.gz or .npy");
  return {Format::matrix_market, false};
}

template <Scalar T>
std::string Encoding::header(Index rows, Index cols, bool one_dimensional) const {
  const std::string bytes = format == Format::npy
                                ? npy::encode_header<T>(rows, cols, one_dimensional)
                                : matrix_market::encode_header<T>(rows, cols);
  return gzipped ? gzip(bytes) : bytes;
}

template <Scalar T>
void Encoding::encode(std::span<const T> values, std::string& bytes) const {
  if (format == Format::npy) {
    bytes.assign(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  } else {
    matrix_market::encode_values(values, bytes);
  }
  if (gzipped) bytes = gzip(bytes);
}

#define MESHLA_INSTANTIATE(T)                                         \
  template std::string Encoding::header<T>(Index, Index, bool) const; \
  template void Encoding::encode(std::span<const T>, std::string&) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::formats

// Matrix Market and .npy files, gzipped or not. The seeds decide which of them a run explores.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "src/formats/encoding.hpp"
#include "src/formats/gzip.hpp"
#include "tests/fuzz/checks.hpp"
#include "tests/src/formats/contents.hpp"

namespace meshla::fuzz {
namespace {

using test::contents_of;

/// As when several ranks read one file, each from a bookmark.
template <Scalar T>
void check_bookmarks(std::string_view file, const std::vector<T>& values) {
  static const int descriptor = memfd_create("input", 0);
  expect(ftruncate(descriptor, std::ssize(file)) == 0 &&
             pwrite(descriptor, file.data(), file.size(), 0) == std::ssize(file),
         "the input can be stored");
  const auto reader = formats::Reader::open(
      formats::InputStream::open("/proc/self/fd/" + std::to_string(descriptor)));
  std::array<formats::Bookmark, 4> marks{reader->bookmark()};
  const Index count =
      1 + reader->survey(marks[0].bytes, 1 + std::ssize(file) % 23, std::span(marks).subspan(1));
  for (const formats::Bookmark mark : std::span(marks).first(count)) {
    const Index passed = (mark.entries + std::ssize(values)) / 2;
    reader->seek(mark, passed);
    expect(
        test::rest_of<T>(*reader, 3).values == std::vector(values.begin() + passed, values.end()),
        "a bookmark leads to the same values");
  }
}

template <Scalar T>
void check_file(std::string_view file) {
  const auto whole = unless_refused([&] { return contents_of<T>(file, file.size() + 1, 1000); });
  const auto in_bits = unless_refused([&] { return contents_of<T>(file, 7, 1); });
  expect(whole.has_value() == in_bits.has_value(), "the verdict does not depend on the pieces");
  if (!whole || !in_bits) return;
  const std::vector<T>& values = whole->values;
  expect(values == in_bits->values, "the values do not depend on the pieces");

  for (const T value : values) {
    expect(std::isfinite(std::real(value)) && std::isfinite(std::imag(value)), "values are finite");
  }
  for (const formats::Entry<T>& entry : whole->entries) {
    expect(0 <= entry.row && entry.row < whole->header.rows && 0 <= entry.col &&
               entry.col < whole->header.cols,
           "entries lie in the matrix");
  }

  if (!file.starts_with(formats::gzip_magic)) {
    expect(contents_of<T>(formats::gzip(file)).values == values, "gzip changes nothing");
    if (!values.empty()) check_bookmarks(file, values);
  }
  const formats::Encoding encoding{whole->header.format};
  std::string body;
  encoding.encode<T>(values, body);
  expect(contents_of<T>(encoding.header<T>(std::ssize(values), 1, false) + body).values == values,
         "what is written reads back the same");
}

/// A word that could be a decimal number must mean what it does to the C library.
void check_number(const std::string& word) {
  if (word.empty() || word.find_first_not_of("0123456789+-.eE") != std::string::npos) return;
  char* end = nullptr;
  const double expected = std::strtod(word.c_str(), &end);
  const auto read = unless_refused([&] {
    return contents_of<double>("%%MatrixMarket matrix array real general\n1 1\n" + word).values[0];
  });
  expect(*end == '\0' && std::isfinite(expected) ? read == expected : !read, "strtod agrees");
}

}  // namespace
}  // namespace meshla::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace meshla::fuzz;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  constexpr std::array checks{check_file<float>, check_file<double>,
                              check_file<std::complex<float>>, check_file<std::complex<double>>};
  checks[size % checks.size()](file);
  check_number(std::string(file.substr(file.find_last_of(" \n") + 1)));
  return 0;
}

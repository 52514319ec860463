#include "dist/io/generator.hpp"

#include <cmath>
#include <cstdlib>

#include "dist/call.hpp"
#include "meshla/generators.hpp"
#include "src/fail.hpp"
#include "src/formats/header.hpp"
#include "src/formats/text.hpp"

namespace meshla {
namespace {

/// Number `position` of the SplitMix64 stream that starts at `state` (Steele, Lea and Flood, 2014).
constexpr std::uint64_t splitmix(std::uint64_t state, Index position) {
  std::uint64_t z = state + (static_cast<std::uint64_t>(position) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// In [-1/2, 1/2), exactly, so that single precision gets the leading digits of double.
template <std::floating_point R>
R centered_fraction(std::uint64_t bits) {
  constexpr int digits = std::numeric_limits<R>::digits;
  constexpr R unit = R{1} / (Index{1} << digits);
  return static_cast<R>(static_cast<Index>(bits >> (64 - digits))) * unit - R{0.5};
}

/// Each column is a stream of its own.
template <Scalar T>
T random_entry(std::uint64_t key, Index row, Index col) {
  const std::uint64_t bits = splitmix(splitmix(key, col), row);
  if constexpr (Complex<T>) {
    return {centered_fraction<Real<T>>(bits), centered_fraction<Real<T>>(splitmix(bits, 0))};
  } else {
    return centered_fraction<T>(bits);
  }
}

/// The 7-point Laplacian on a cube of points with zero boundary values, the first axis fastest.
template <Scalar T>
void fill_poisson3d(const MatrixRef<T>& a) {
  const Index side = std::llround(std::cbrt(static_cast<double>(a.rows())));
  set_entries(a, [side](Index row, Index col) {
    if (row == col) return T{6};
    for (const Index stride : {Index{1}, side, side * side}) {
      if (std::abs(row - col) == stride && std::max(row, col) / stride % side != 0) return T{-1};
    }
    return T{};
  });
}

Index parse_size(std::string_view word, Index largest, std::string_view usage) {
  const std::optional<Index> size = formats::parse_extent(word);
  if (size && *size <= largest) return *size;
  fail(Error::Kind::input, "expected {}, where a size is an integer from 0 to {}", usage, largest);
}

}  // namespace

template <Scalar T>
void fill_random(const MatrixRef<T>& a, std::uint64_t seed) {
  set_entries(a, [key = splitmix(seed, 0)](Index row, Index col) {
    return random_entry<T>(key, row, col);
  });
}

template <Scalar T>
void fill_spd(const MatrixRef<T>& a, std::uint64_t seed) {
  require_square(a, "fill_spd");
  // No entry is larger than 1 / sqrt(2), so the diagonal dominates.
  const auto shift = static_cast<Real<T>>(a.rows());
  set_entries(a, [key = splitmix(seed, 0), shift](Index row, Index col) -> T {
    const T lower = random_entry<T>(key, std::max(row, col), std::min(row, col));
    if (row == col) return std::real(lower) + shift;
    return row > col ? lower : conjugate(lower);
  });
}

namespace io {

std::optional<Generator> Generator::parse(std::string_view source) {
  constexpr auto npos = std::string_view::npos;
  const std::size_t colon = source.find(':');
  if (colon == npos) return std::nullopt;
  const std::string_view name = source.substr(0, colon);
  const std::string_view size = source.substr(colon + 1);

  if (name == "random") {
    constexpr std::string_view usage = "random:N or random:MxN";
    const std::size_t times = size.find('x');
    const Index rows = parse_size(size.substr(0, times), formats::largest_extent, usage);
    if (times == npos) return Generator{Kind::random, rows, rows};
    return Generator{Kind::random, rows,
                     parse_size(size.substr(times + 1), formats::largest_extent, usage)};
  }
  if (name == "spd") {
    const Index order = parse_size(size, formats::largest_extent, "spd:N");
    return Generator{Kind::spd, order, order};
  }
  if (name == "poisson3d") {
    const Index side = parse_size(size, 40'000, "poisson3d:N");
    return Generator{Kind::poisson3d, side * side * side, side * side * side};
  }
  require(source.find_first_of("./") != npos,
          "unknown generator; expected random:N, random:MxN, spd:N or poisson3d:N (for a file of "
          "this name, put ./ before it)");
  return std::nullopt;
}

template <Scalar T>
void Generator::fill(const MatrixRef<T>& a) const {
  switch (kind) {
    case Kind::random:
      return fill_random(a);
    case Kind::spd:
      return fill_spd(a);
    case Kind::poisson3d:
      return fill_poisson3d(a);
  }
}

}  // namespace io

#define MESHLA_INSTANTIATE(T)                                    \
  template void fill_random(const MatrixRef<T>&, std::uint64_t); \
  template void fill_spd(const MatrixRef<T>&, std::uint64_t);    \
  template void io::Generator::fill(const MatrixRef<T>&) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

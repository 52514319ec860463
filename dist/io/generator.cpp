#include "dist/io/generator.hpp"

#include "dist/call.hpp"
#include "dist/io/position_random.hpp"
#include "dist/io/sparse_generator.hpp"
#include "meshla/generators.hpp"
#include "src/fail.hpp"
#include "src/formats/header.hpp"
#include "src/formats/text.hpp"

namespace meshla {
namespace {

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
  for (const SparseFamily& family : sparse_families) {
    if (name != family.name) continue;
    const SparseGenerator sparse{family.kind,
                                 parse_size(size, family.largest_size, fmt::format("{}:N", name))};
    return Generator{Kind::sparse, sparse.order(), sparse.order(), sparse};
  }
  require(source.find_first_of("./") != npos,
          "unknown generator; expected random:N, random:MxN, spd:N, poisson3d:N, stencil7:N, "
          "stencil27:N, powerlaw:N, shortrows:N or blocks4:N (for a file of this name, put ./ "
          "before it)");
  return std::nullopt;
}

}  // namespace io

#define MESHLA_INSTANTIATE(T)                                    \
  template void fill_random(const MatrixRef<T>&, std::uint64_t); \
  template void fill_spd(const MatrixRef<T>&, std::uint64_t);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

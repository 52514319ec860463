#include "tests/support/random.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstdlib>

namespace meshla::test {

Wide ScalarType::round(Wide value) const {
  const auto part = [&](double x) { return is_single ? static_cast<float>(x) : x; };
  return {part(value.real()), is_complex ? part(value.imag()) : 0};
}

Random::Random(std::uint64_t seed, ScalarType type) : state_(seed), type_(type) {
  if (const char* other = std::getenv("MESHLA_TEST_SEED")) state_ += std::stoull(other) << 32;
  state_ = next();
}

// SplitMix64. The distributions of <random> differ between standard libraries.
std::uint64_t Random::next() {
  std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

Index Random::between(Index lowest, Index highest) {
  return lowest + static_cast<Index>(next() >> 1) % (highest - lowest + 1);
}

Index Random::size(Index largest) { return between(0, one_in(8) ? 1 : largest); }

Mask Random::band() {
  const Index lowest = between(-20, 10);
  return pick<Mask>({{},
                     {},
                     Mask::lower(),
                     Mask::upper(),
                     Mask::strictly_lower(),
                     Mask::strictly_upper(),
                     Mask::diagonal(),
                     {lowest, lowest + between(0, 30)}});
}

Wide Random::entry() {
  const auto part = [&] { return static_cast<double>(next() >> 11) * 0x1p-52 - 1; };
  return type_.round(Wide{part(), part()});
}

Wide Random::factor() { return pick<Wide>({0, 1, -1, entry(), entry()}); }

Dense Random::matrix(Index rows, Index cols) {
  return {rows, cols, [&](Index, Index) { return entry(); }};
}

Dense Random::integers(Index rows, Index cols) {
  const auto part = [&] { return static_cast<double>(between(-3, 3)); };
  return {rows, cols, [&](Index, Index) { return type_.round(Wide{part(), part()}); }};
}

Dense Random::dominant(Index rows, Index cols) {
  // The norm of a random matrix grows as the root of its order.
  const double small = 0.25 / std::sqrt(static_cast<double>(std::max(rows, cols)));
  return {rows, cols, [&](Index i, Index j) {
            const Wide x = entry();
            return type_.round(i == j ? pick({-1.5, 1.5}) + x / 2.0 : small * x);
          }};
}

Dense Random::cholesky_factor(Uplo uplo, Index order) {
  Dense factor = select(Mask::triangle(uplo), dominant(order, order), 0);
  for (Index j = 0; j < order; ++j) factor(j, j) = std::abs(factor(j, j).real());
  return factor;
}

std::vector<Index> Random::pivots(Index steps, Index rows) {
  std::vector<Index> targets(static_cast<std::size_t>(steps));
  for (Index j = 0; j < steps; ++j) {
    targets[j] = one_in(5) ? j : between(j, rows - 1);
  }
  return targets;
}

void for_each_type(std::uint64_t seed, const std::function<void(Random&)>& body) {
  seed *= 4;
  for (const bool is_complex : {false, true}) {
    for (const bool is_single : {false, true}) {
      MESHLA_TRACE(is_complex, is_single);
      Random random(seed++, {is_complex, is_single});
      body(random);
    }
  }
}

std::string describe_case(const char* names, std::initializer_list<double> values) {
  return fmt::format("{} = {}", names, fmt::join(values, ", "));
}

}  // namespace meshla::test

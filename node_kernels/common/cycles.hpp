#pragma once

#include <cstdint>
#include <vector>

#include "meshla/scalar.hpp"

// The cycles of a transposition. In an array of rows x cols things, place k takes what was at
// k * rows mod (rows * cols - 1), and the last place keeps its own.
namespace meshla::transposition {

using Place = std::uint32_t;
inline constexpr Index most_places = Index{1} << 31;

/// Multiplies by a constant modulo another, without a division (Shoup's method).
class Multiplier {
 public:
  constexpr Multiplier(Place factor, Place modulus)
      : factor_(factor),
        modulus_(modulus),
        quotient_(static_cast<Place>((std::uint64_t{factor} << 32) / modulus)) {}

  constexpr Place modulus() const { return modulus_; }

  constexpr Place operator()(Place k) const {
    const auto multiples = static_cast<Place>(std::uint64_t{k} * quotient_ >> 32);
    const Place rest = k * factor_ - multiples * modulus_;
    return rest >= modulus_ ? rest - modulus_ : rest;
  }

 private:
  Place factor_;
  Place modulus_;
  Place quotient_;
};

/// One worker's task: `cycles` whole cycles of `length` places, or one piece of a longer cycle.
struct Strand {
  Place first = 0;
  Place length = 0;
  Place cycles = 1;
  /// Each cycle starts at this multiple of the start of the one before.
  Place spacing = 1;
  /// Where the last place of a piece takes its contents from, which is the start of another piece.
  Place beyond = 0;

  constexpr Place next_cycle(Place start, Place modulus) const {
    return static_cast<Place>(std::uint64_t{start} * spacing % modulus);
  }
};

/// All places that change, each in one strand. Once what lies beyond each piece has been saved, the
/// strands can be followed in any order, or all at once.
struct Strands {
  /// Gives the place from which a place takes its contents.
  Multiplier source;
  /// The pieces come first.
  std::vector<Strand> all{};
  Index pieces = 0;
};

/// Strands of about `length` places. No piece is shorter. Both sides are at least 2.
Strands find_strands(Index rows, Index cols, Index length);

}  // namespace meshla::transposition

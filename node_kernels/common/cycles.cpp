// Cycles are found by number theory, with no walk through the array and no flags (after Pall and
// Seiden, and Gustavson, Karlsson and Kågström). With q places, those whose greatest common divisor
// with q is q / d are a copy of the units modulo d, and the cycles among them are the cosets of the
// powers of `rows`. The units are a product of cyclic groups, in which cosets are easy to list.
#include "node_kernels/common/cycles.hpp"

#include <algorithm>
#include <utility>

namespace meshla::transposition {
namespace {

Index power(Index base, Index exponent, Index modulus) {
  Index result = 1;
  for (base %= modulus; exponent > 0; exponent /= 2, base = base * base % modulus) {
    if (exponent % 2 == 1) result = result * base % modulus;
  }
  return result;
}

std::vector<Index> prime_factors(Index n) {
  std::vector<Index> primes;
  for (Index p = 2; p * p <= n; p += p == 2 ? 1 : 2) {
    if (n % p == 0) primes.push_back(p);
    while (n % p == 0) n /= p;
  }
  if (n > 1) primes.push_back(n);
  return primes;
}

/// A cyclic group of units modulo a prime power.
struct Group {
  Index modulus;
  Index size;
  /// It is 1 modulo the other prime powers in q.
  Index generator = 1;
  std::vector<Index> primes_of_size = prime_factors(size);

  Index order_of(Index member) const {
    Index order = size;
    for (const Index p : primes_of_size) {
      while (order % p == 0 && power(member, order / p, modulus) == 1) order /= p;
    }
    return order;
  }
};

/// The units modulo a divisor of q.
struct Units {
  Index divisor = 1;
  std::vector<Group> groups{};
};

/// For each power of the prime `p` that divides q, from 1 on.
std::vector<Units> units_of_powers(Index p, Index q) {
  Index highest = p;
  while (q % (highest * p) == 0) highest *= p;
  const Group all{highest, highest / p * (p - 1)};
  const Index one_here_zero_elsewhere = power(q / highest, all.size, q);
  const auto lifted = [&](Index unit) { return (1 + (unit - 1) * one_here_zero_elsewhere) % q; };
  Index root = 2;
  while (p != 2 && (root % p == 0 || all.order_of(root) != all.size)) ++root;

  std::vector<Units> powers(1);
  for (Index d = p; d <= highest; d *= p) {
    std::vector<Group> groups;
    if (p != 2) groups.push_back({d, d / p * (p - 1), lifted(root)});
    // Modulo a power of two, a unit is a sign times a power of 5.
    if (p == 2 && d >= 4) groups.push_back({4, 2, lifted(highest - 1)});
    if (p == 2 && d >= 8) groups.push_back({d, d / 4, lifted(5)});
    powers.push_back({d, std::move(groups)});
  }
  return powers;
}

class Finder {
 public:
  Finder(Index rows, Index cols, Index length)
      : rows_(rows), q_(rows * cols - 1), wanted_length_(length) {
    for (const Index p : prime_factors(q_)) factors_.push_back(units_of_powers(p, q_));
    visit_divisors(0, 1);
  }

  Strands strands() && {
    const Index pieces = std::ssize(pieces_);
    pieces_.insert(pieces_.end(), whole_.begin(), whole_.end());
    return {{static_cast<Place>(rows_), static_cast<Place>(q_)}, std::move(pieces_), pieces};
  }

 private:
  void visit_divisors(std::size_t factor, Index divisor) {
    if (factor == factors_.size()) return add_cycles(divisor);
    for (const Units& units : factors_[factor]) {
      for (const Group& group : units.groups) groups_.push_back(&group);
      visit_divisors(factor + 1, divisor * units.divisor);
      groups_.resize(groups_.size() - units.groups.size());
    }
  }

  /// In each group in turn, only those steps count that come full circle in the groups before.
  void add_cycles(Index divisor) {
    std::vector<Index> starts{q_ / divisor};
    Index length = 1;
    // The group with the most cosets is left for the workers to go through.
    std::pair<Index, Index> cycles_and_spacing{1, 1};
    for (const Group* group : groups_) {
      const Index order = group->order_of(power(rows_, length, group->modulus));
      length *= order;
      std::pair cosets{group->size / order, group->generator};
      if (cosets > cycles_and_spacing) std::swap(cosets, cycles_and_spacing);
      const Index known = std::ssize(starts);
      for (Index i = 0; i < known * (cosets.first - 1); ++i) {
        starts.push_back(starts[i] * cosets.second % q_);
      }
    }
    if (length == 1) return;
    const auto [cycles, spacing] = cycles_and_spacing;
    const Index together = std::clamp<Index>(wanted_length_ / length, 1, cycles);
    const Index leap = power(spacing, together, q_);
    for (Index start : starts) {
      for (Index done = 0; done < cycles; done += together, start = start * leap % q_) {
        if (length >= 2 * wanted_length_) {
          cut(start, length);
        } else {
          whole_.push_back({place(start), place(length), place(std::min(together, cycles - done)),
                            place(spacing)});
        }
      }
    }
  }

  void cut(Index start, Index length) {
    const Index pieces = length / wanted_length_;
    const Index shortest = length / pieces;
    const Index leap = power(rows_, shortest, q_);
    for (Index piece = 0; piece < pieces; ++piece) {
      const bool longer = piece < length % pieces;
      const Index beyond = longer ? start * leap % q_ * rows_ % q_ : start * leap % q_;
      pieces_.push_back({place(start), place(shortest + (longer ? 1 : 0)), 1, 1, place(beyond)});
      start = beyond;
    }
  }

  static Place place(Index k) { return static_cast<Place>(k); }

  Index rows_;
  Index q_;
  Index wanted_length_;
  std::vector<std::vector<Units>> factors_;
  std::vector<const Group*> groups_;
  std::vector<Strand> pieces_;
  std::vector<Strand> whole_;
};

}  // namespace

Strands find_strands(Index rows, Index cols, Index length) {
  return Finder(rows, cols, length).strands();
}

}  // namespace meshla::transposition

#pragma once

#include "apps/bench/sparse_peer.hpp"
#include "apps/cli/record.hpp"

namespace meshla::bench {

/// The limit of an operation that is bound by memory: how fast all ranks together can read as many
/// bytes as it does, from memory or, if they fit, from a cache.
class Bandwidth {
 public:
  /// Without `measured`, as for an emulator, rates stand alone.
  Bandwidth(const Grid& grid, double bytes, bool measured);

  /// The ways to read, which are to be timed and left with the fastest first.
  std::span<Runner> readers() { return readers_; }

  void add_to(cli::Record& record) const;
  /// Adds an operation's rate and share of the limit, with `prefix` before the keys. Returns the
  /// same as text.
  std::string add_rate(cli::Record& record, const std::string& prefix, double bytes,
                       double seconds) const;

 private:
  double gbytes_per_second() const { return bytes_ / readers_.front().score.seconds / 1e9; }

  double bytes_ = 0;
  std::vector<Runner> readers_;
};

}  // namespace meshla::bench

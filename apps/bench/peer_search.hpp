#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "apps/bench/problem.hpp"
#include "apps/bench/timing.hpp"
#include "apps/reference/library.hpp"

namespace meshla::bench {

/// One way to run the peer.
struct PeerSetting {
  const reference::Library* library = nullptr;
  GridShape shape{};
  /// 0 for a library that knows one rank only: the LAPACK under a ScaLAPACK, or cuSOLVER.
  Index block = 0;
  Score score{};

  bool is_distributed() const { return block != 0; }
};

void sort_by_speed(std::vector<PeerSetting>& settings);

/// Looks for the library, grid and block size with which the peer is fastest.
class PeerSearch {
 public:
  using Settings = std::vector<PeerSetting>;
  /// Runs the peer, and enters the time in the setting's score.
  using Measure = std::function<void(const Problem&, PeerSetting&)>;

  /// Every one of `blocks` is tried. Without any, the usual ones are searched.
  PeerSearch(std::span<const reference::Library> libraries, int ranks, std::vector<Index> blocks,
             Measure measure);

  /// Measures the settings that could be the best, and returns them, fastest first.
  Settings survey(const Problem& problem);
  /// Final scores, fastest first, to guide the search for a problem of twice the size.
  void remember(const Problem& problem, const Settings& settings) {
    known_[problem.label()] = settings;
  }

 private:
  Settings try_all(const Problem& problem) const;
  Settings climb(const Problem& problem, const Settings& at_half_size) const;

  std::span<const reference::Library> libraries_;
  int ranks_;
  std::vector<Index> blocks_;
  Measure measure_;
  /// By the problem's label.
  std::map<std::string, Settings> known_;
};

}  // namespace meshla::bench

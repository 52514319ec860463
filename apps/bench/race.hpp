#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/bench/contender.hpp"
#include "apps/bench/mesh_comparison.hpp"
#include "apps/bench/peer_search.hpp"
#include "apps/cli/context.hpp"
#include "dist/communicator.hpp"

namespace meshla::bench {

struct Result {
  Problem problem;
  std::string backend{};
  GridShape shape{};
  int threads = 0;
  Index block = 0;
  Score score{};
  /// Of all ranks together, in the problem's precision. For the host backend alone.
  std::optional<double> peak_gflops{};
  /// The peak memory beyond the matrix's entries, on all ranks together, and its share of them.
  std::optional<Index> extra_bytes{};
  double extra_share = 0;
  /// The settings that were tried, fastest first; none without a peer.
  std::vector<PeerSetting> peers{};
  /// On the sunway backend: of one call, its share of the modelled peak, and on rank 0 the
  /// baseline.
  std::optional<Modelled> modelled{};
  double modelled_share = 0;
  std::optional<MeshComparison> comparison{};

  bool passed() const;
  /// How many times as fast as the peer meshla is.
  double ratio() const { return peers.front().score.seconds / score.seconds; }
};

struct Rules {
  std::vector<reference::Library> libraries;
  /// Block sizes to try, all of them. Without any, the usual ones are searched.
  std::vector<Index> peer_blocks;
  /// 0 asks for fewer rounds, the longer a run takes.
  Index rounds = 0;
  /// A file for the modelled timeline of one call.
  std::string trace{};
  /// If set, cuSOLVER is the peer of the factorizations, under this name.
  std::optional<reference::Library> cusolver{};
};

/// Times meshla and the peer in turns, while it looks for the peer's best setting.
class Race {
 public:
  Race(cli::Context& context, Rules rules);
  Race(const Race&) = delete;
  Race& operator=(const Race&) = delete;

  Result run(const Problem& problem);

 private:
  void time_call(Contender& contender, Score& score) const;
  void take_turn(Contender& contender, Score& score) const;
  void take_turn(const Problem& problem, PeerSetting& setting) const;
  void measure_peak(Result& result) const;
  void study_mesh(const Grid& grid, GridOptions options, Result& result) const;

  cli::Context& context_;
  Communicator ranks_;
  Rules rules_;
  PeerSearch search_;
};

}  // namespace meshla::bench

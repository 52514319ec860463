#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/bench/contender.hpp"
#include "apps/bench/memory_watch.hpp"
#include "apps/bench/mesh_comparison.hpp"
#include "apps/bench/peer_search.hpp"
#include "apps/cli/context.hpp"
#include "dist/communicator.hpp"

namespace meshla::bench {

struct Result {
  Problem problem;
  Interface interface = Interface::api;
  std::string backend{};
  /// The SIMD target, on the host backend.
  std::string simd{};
  int threads = 0;
  Distribution distribution{};
  Score score{};
  std::optional<Report> report{};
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

  /// The problem's, with any interface but the API.
  std::string label() const;
  bool passed() const;
  /// How many times as fast as the peer meshla is.
  double ratio() const { return peers.front().score.seconds / score.seconds; }
};

struct Rules {
  std::vector<reference::Library> libraries{};
  std::optional<reference::Library> drop_in{};
  std::vector<Interface> interfaces{};
  /// Block sizes to try, all of them. Without any, the usual ones are searched.
  std::vector<Index> peer_blocks{};
  /// 0 asks for fewer rounds, the longer a run takes.
  Index rounds = 0;
  Pace pace = Pace::usual;
  /// A file for the timeline of one call.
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

  /// A result for each of the rules' interfaces that offers the problem. They share the peer.
  std::vector<Result> run(const Problem& problem);

 private:
  struct Entrant {
    Result result;
    std::unique_ptr<Contender> contender{};
  };

  GridOptions grid_options(const Problem& problem) const;
  Layout layout(const Problem& problem) const;
  void enter(Entrant& entrant, const Grid& grid, const std::vector<PeerSetting>& peers);
  void make_first_call(Entrant& api, const Grid& grid, const MemoryWatch& watch) const;
  std::unique_ptr<Contender> make_drop_in(const Problem& problem, const Grid& grid,
                                          const std::vector<PeerSetting>& peers);
  /// Nothing unless the routine takes factors.
  Contender* factors_for(const Problem& problem);
  void take_turn(const Problem& problem, PeerSetting& setting);
  void give_rematches(const Problem& problem, Index round, std::vector<PeerSetting>& peers);
  double measure_peak(const Problem& problem, const Grid& grid) const;
  void trace(const Entrant& api, const Grid& grid) const;
  void study_mesh(const Grid& grid, Result& result) const;

  cli::Context& context_;
  Communicator ranks_;
  Rules rules_;
  PeerSearch search_;
  /// The label of the last problem that took factors, and those, for all settings of the peer.
  std::string factored_label_;
  std::unique_ptr<Contender> factored_;
};

}  // namespace meshla::bench

#pragma once

#include <optional>

#include "apps/bench/sparse_input.hpp"
#include "apps/bench/sparse_peer.hpp"
#include "apps/cli/context.hpp"

namespace meshla::bench {

/// One sparse benchmark's outcome, beyond what it printed.
struct SparseOutcome {
  bool passed = true;
  /// How many times as fast as the best peer meshla is.
  std::optional<double> ratio{};
};

/// What the sparse benchmarks share: the grid, the peers, taking turns, and the form of results.
class SparseRace {
 public:
  /// `peers` names libraries that must be there. Without a list, those that are there take part.
  SparseRace(cli::Context& context, Index rounds,
             const std::optional<std::vector<std::string>>& peers);

  cli::Context& context() const { return context_; }
  const Grid& grid() const { return grid_; }
  const Communicator& ranks() const;
  /// Whether the backend models its time, so that wall time is an emulator's.
  bool emulated() const { return emulated_; }

  SparseMatrix<double> assemble(Index cols, const SparseRows<double>& own, Index samples = 1) const;

  /// The peers' runners for `input`, and what they work on.
  struct Rivals {
    PeerSystem system;
    Array<int> starts;
    Array<int> columns;
    std::vector<Runner> runners;
  };
  using Enter = std::function<std::vector<Runner>(SparsePeer&, const PeerSystem&)>;
  /// `vectors` has the fields from `own_cols` on that the runners need.
  std::unique_ptr<Rivals> enter_peers(const SparseInput& input, PeerSystem vectors,
                                      const Enter& enter) const;
  bool has_peers() const { return !peers_.empty(); }

  /// Times the groups in turns, and leaves the fastest of each group first. A group is made of
  /// ways to do one thing, of which slow ones that are clearly beaten get no second turn.
  void run(const std::string& task, std::initializer_list<std::span<Runner>> groups) const;

  /// Prints the heading of a result, and returns the keys that every record starts with.
  cli::Record start_record(const std::string& op, const SparseInput& input,
                           const std::string& more = {}) const;
  void print_line(const std::string& what, const Score& score, const std::string& remarks) const;
  void print_modelled(cli::Record& record, const std::optional<Modelled>& modelled) const;
  /// Prints the best way of each peer, and completes and prints the record.
  SparseOutcome finish(cli::Record& record, const Score& own, std::span<const Runner> peers) const;

 private:
  cli::Context& context_;
  Grid grid_;
  bool emulated_;
  Index rounds_;
  std::vector<std::unique_ptr<SparsePeer>> peers_;
};

/// Such as "7.01 ms".
std::string to_duration(double seconds);

}  // namespace meshla::bench

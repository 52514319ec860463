#pragma once

#include <optional>

#include "apps/bench/ratios.hpp"
#include "apps/bench/routine.hpp"
#include "apps/bench/sparse_input.hpp"
#include "apps/bench/sparse_peer.hpp"
#include "apps/cli/scalar_type.hpp"

namespace meshla::bench {

/// What the sparse benchmarks share: the grid, the peers, taking turns, and the form of results.
class SparseRace {
 public:
  /// `peers` names libraries that must be there. Without a list, those that are there take part.
  SparseRace(cli::Context& context, Index rounds, Pace pace,
             const std::optional<std::vector<std::string>>& peers);

  cli::Context& context() const { return context_; }
  const Grid& grid() const { return grid_; }
  const Communicator& ranks() const;
  /// Whether the backend models its time, so that wall time is an emulator's.
  bool emulated() const { return emulated_; }
  Pace pace() const { return pace_; }
  Index rounds_for(double seconds) const { return rounds_ != 0 ? rounds_ : usual_rounds(seconds); }

  template <Scalar T>
  SparseMatrix<T> assemble(Index cols, const SparseRows<T>& own, Index samples = 1) const {
    SparseOptions options{samples};
    if (context_.flags().block != 0) options.block_cyclic = context_.layout();
    return SparseMatrix<T>::from_rows(grid_, cols, own, options);
  }

  /// The peers' runners for `input`, and what they work on.
  template <Scalar T>
  struct Rivals {
    PeerSystemOf<T> system;
    Array<int> starts{};
    Array<int> columns{};
    std::vector<Runner> runners{};
  };
  /// For solves if `how` is given, and otherwise for products. `operands` has the values and the
  /// vectors that the runners need.
  template <Scalar T>
  std::unique_ptr<Rivals<T>> enter_peers(const SparseInput& input, PeerSystemOf<T> operands,
                                         const SolverOptions* how = nullptr) const;
  bool has_peers() const { return !peers_.empty(); }

  /// Times the groups in turns, and leaves the fastest of each group first. A group is made of
  /// ways to do one thing, of which slow ones that are clearly beaten get no second turn.
  void run(const std::string& task, std::initializer_list<std::span<Runner>> groups) const;

  /// Prints the heading of a result, and returns the keys that every record starts with.
  cli::Record start_record(const std::string& op, const SparseInput& input, cli::ScalarType type,
                           const std::string& more = {},
                           Interface interface = Interface::api) const;
  void print_line(const std::string& what, const Score& score, const std::string& remarks) const;
  void print_modelled(cli::Record& record, const std::optional<Modelled>& modelled) const;
  /// Prints the best way of each peer, and completes and prints the record.
  /// The standing has no label yet.
  Standing finish(cli::Record& record, const Score& own, std::span<const Runner> peers) const;

 private:
  cli::Context& context_;
  Grid grid_;
  bool emulated_;
  Index rounds_;
  Pace pace_;
  std::vector<std::unique_ptr<SparsePeer>> peers_;
};

/// Such as "7.01 ms".
std::string to_duration(double seconds);

}  // namespace meshla::bench

#include "apps/bench/sparse_race.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <set>

#include "apps/cli/modelled.hpp"
#include "dist/grid_state.hpp"
#include "dist/memory_check.hpp"
#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla::bench {
namespace {

/// Collective. Throws a resource error if the library is not there.
std::unique_ptr<SparsePeer> open_peer(const std::string& name, const Grid& grid) {
  std::unique_ptr<SparsePeer> peer;
  void* petsc = nullptr;
  grid.all_or_none([&] {
    if (name == "cusparse") peer = open_cusparse(grid);
    if (name == "mkl") peer = open_mkl(grid.threads());
#ifdef MESHLA_HAS_EIGEN
    if (name == "eigen") peer = open_eigen(grid.threads());
#endif
    if (name == "petsc") {
      petsc = dlopen("libmeshla_petsc.so", RTLD_NOW | RTLD_LOCAL);
      if (petsc == nullptr) fail(Error::Kind::resource, "{}", dlerror());
    } else if (!peer) {
      fail(Error::Kind::resource, "meshla was built without it");
    }
  });
  if (peer) return peer;
  const auto open =
      reinterpret_cast<decltype(&meshla_petsc_open)>(dlsym(petsc, "meshla_petsc_open"));
  return std::unique_ptr<SparsePeer>(open(grid.comm()));
}

bool is_in_blocks(const SparseInput& input) {
  constexpr Index side = PeerSystem::block;
  const Rows<double>& own = input.own;
  if (own.rows() % side != 0 || input.rows != input.cols) return false;
  for (Index i = 0; i < own.rows(); ++i) {
    const Index top = i / side * side;
    const Index length = own.starts[i + 1] - own.starts[i];
    if (length % side != 0 || length != own.starts[top + 1] - own.starts[top]) return false;
    for (Index k = 0; k < length; ++k) {
      const Index corner = own.columns[own.starts[top] + k / side * side] / side * side;
      if (own.columns[own.starts[i] + k] != corner + k % side) return false;
    }
  }
  return true;
}

template <Scalar T>
std::vector<Runner> runners_of(SparsePeer& peer, const PeerSystemOf<T>& system,
                               const SolverOptions* how) {
  if constexpr (std::same_as<T, double>) {
    return how != nullptr ? peer.solves(system, *how) : peer.products(system);
  } else {
    return how != nullptr ? peer.other_solves(&system, *how) : peer.other_products(&system);
  }
}

void sort_by_speed(std::span<Runner> runners) {
  std::stable_sort(runners.begin(), runners.end(), [](const Runner& a, const Runner& b) {
    return a.score.seconds < b.score.seconds;
  });
}

}  // namespace

SparseRace::SparseRace(cli::Context& context, Index rounds, Pace pace,
                       const std::optional<std::vector<std::string>>& peers)
    : context_(context),
      grid_([&] {
        GridOptions options = context.grid_options(1, 1);
        if (context.flags().block == 0 && !context.flags().grid) {
          options.shape = {context.ranks(), 1};
        }
        options.progress = nullptr;
        return Grid(context.comm(), options);
      }()),
      emulated_(grid_.take_modelled().has_value()),
      rounds_(rounds == 0 && emulated_ ? 1 : rounds),
      pace_(pace) {
  const std::vector<std::string> known{"eigen", "petsc", "mkl", "cusparse"};
  std::vector<std::string> usual;
  if (grid_.backend().name() == "host") usual = {"eigen", "petsc", "mkl"};
  // PETSc has no threads, and cannot be started again for the second half of a brisk race.
  if (pace == Pace::brisk && grid_.threads() > 1) std::erase(usual, "petsc");
  if (grid_.backend().name() == "cuda") usual = {"cusparse"};
  for (const std::string& name : peers.value_or(usual)) {
    require(std::count(known.begin(), known.end(), name) != 0,
            "unknown peer '{}': expected eigen, petsc, mkl or cusparse", name);
    try {
      peers_.push_back(open_peer(name, grid_));
    } catch (const Error& error) {
      if (peers) fail(error.kind(), "cannot load the peer {}: {}", name, error.what());
      context.note(fmt::format("the peer {} is left out: {}", name, error.what()));
      continue;
    }
    if (name == "petsc" && grid_.threads() > 1) {
      context.warn("PETSc runs on one thread of each rank, so its ratio is not fair");
    }
  }
}

const Communicator& SparseRace::ranks() const { return grid_.state().all(); }

template <Scalar T>
std::unique_ptr<SparseRace::Rivals<T>> SparseRace::enter_peers(const SparseInput& input,
                                                               PeerSystemOf<T> operands,
                                                               const SolverOptions* how) const {
  auto rivals = std::make_unique<Rivals<T>>(Rivals<T>{std::move(operands)});
  if (peers_.empty()) return rivals;
  const Rows<double>& own = input.own;
  const Index largest = std::max({input.rows, input.cols, own.starts.back()});
  const bool fits = own.starts.back() > 0 && largest <= std::numeric_limits<int>::max();
  if (ranks().all_reduced(Reduce::min, Index{fits}) == 0) {
    context_.warn("the peers need entries on every rank, and 32-bit indices, so they are left out");
    return rivals;
  }
  // Each peer keeps up to two copies.
  require_host_memory(grid_,
                      2.0 * (sizeof(T) + sizeof(int)) * std::ssize(peers_) * own.starts.back(),
                      "the peers' matrices");
  rivals->starts.assign(own.starts.begin(), own.starts.end());
  rivals->columns.assign(own.columns.begin(), own.columns.end());
  PeerSystemOf<T>& system = rivals->system;
  system.cols = input.cols;
  system.starts = rivals->starts;
  system.columns = rivals->columns;
  system.in_blocks = ranks().all_reduced(Reduce::min, Index{is_in_blocks(input)}) == 1;
  context_.show_progress(input.name + ": the peers' analysis");
  for (const auto& peer : peers_) {
    for (Runner& runner : runners_of(*peer, system, how))
      rivals->runners.push_back(std::move(runner));
  }
  return rivals;
}

#define INSTANTIATE(T)                                                     \
  template std::unique_ptr<SparseRace::Rivals<T>> SparseRace::enter_peers( \
      const SparseInput&, PeerSystemOf<T>, const SolverOptions*) const;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

void SparseRace::run(const std::string& task,
                     std::initializer_list<std::span<Runner>> groups) const {
  const auto take_turn = [&](Runner& runner) {
    context_.show_progress(fmt::format("{}: {}", task, runner.library));
    grid_.take_modelled();
    Index runs = 0;
    do {
      time_call(ranks(), runner.call, runner.score);
    } while (!emulated_ && ++runs < runs_per_turn(runner.score.seconds, pace_));
    runner.modelled = grid_.take_modelled();
    runner.fetch();
    runner.score.passed &= ranks().all_reduced(Reduce::min, Index{runner.check()}) == 1;
  };
  for (Index round = 0, rounds = 1; round < rounds; ++round) {
    double slowest = 0;
    for (const std::span<Runner> group : groups) {
      if (group.empty()) continue;
      // Only PETSc brings threads other than OpenMP's.
      if (pace_ == Pace::usual) let_threads_fall_asleep(grid_.threads(), blas_spin);
      const double beaten = std::max(0.1, 1.25 * group.front().score.seconds);
      for (Runner& runner : group) {
        if (round == 0 || runner.score.seconds <= beaten) take_turn(runner);
      }
      sort_by_speed(group);
      slowest = std::max(slowest, group.front().score.seconds);
    }
    rounds = rounds_for(slowest);
  }
  for (const std::span<Runner> group : groups) {
    for (const Runner& runner : group) {
      logger().debug("{}: {}, {}: {}, best of {}", task, runner.library, runner.variant,
                     to_duration(runner.score.seconds), runner.score.runs);
    }
  }
}

cli::Record SparseRace::start_record(const std::string& op, const SparseInput& input,
                                     cli::ScalarType type, const std::string& more,
                                     Interface interface) const {
  const std::string shape = fmt::format("{}x{}", grid_.shape().rows, grid_.shape().cols);
  context_.print(fmt::format("{} {}: {} x {}, {}, {} entries{}", op, input.name, input.rows,
                             input.cols, type.name(), input.entries, more));
  cli::Record record;
  record.add("op", op).add("interface", name_of(interface));
  record.add("backend", grid_.backend().name()).add("type", type.name());
  record.add("matrix", input.name).add("m", input.rows).add("n", input.cols);
  record.add("entries", input.entries).add("ranks", Index{grid_.size()});
  record.add("threads", Index{grid_.threads()}).add("grid", shape);
  if (context_.flags().block != 0) record.add("nb", context_.flags().block);
  return record;
}

void SparseRace::print_line(const std::string& what, const Score& score,
                            const std::string& remarks) const {
  context_.print(fmt::format("  {:<16} {:>10}  {}{}", what, to_duration(score.seconds), remarks,
                             score.passed ? "" : "  FAILED its check"));
}

void SparseRace::print_modelled(cli::Record& record,
                                const std::optional<Modelled>& modelled) const {
  cli::add_modelled(record, modelled);
  if (modelled) context_.print("  modelled: " + cli::to_text(*modelled));
}

Standing SparseRace::finish(cli::Record& record, const Score& own,
                            std::span<const Runner> peers) const {
  Standing outcome{"", own.passed};
  std::set<std::string> shown;
  std::vector<cli::Record> each;
  for (const Runner& peer : peers) {
    outcome.passed &= peer.score.passed;
    if (!shown.insert(peer.library).second && peer.score.passed) continue;
    const double ratio = peer.score.seconds / own.seconds;
    each.emplace_back().add("peer", peer.library).add("variant", peer.variant);
    each.back().add("seconds", peer.score.seconds).add("passed", peer.score.passed);
    print_line(
        peer.library, peer.score,
        fmt::format("{:.2f}x meshla's time; {}{}", ratio, peer.variant,
                    peer.iterations ? fmt::format(", {} iterations", peer.iterations()) : ""));
  }
  record.add("seconds", own.seconds).add("runs", own.runs).add("passed", outcome.passed);
  if (!peers.empty()) {
    const Runner& best = peers.front();
    outcome.ratio = best.score.seconds / own.seconds;
    outcome.peer = best.library;
    record.add("peer", best.library).add("peer_variant", best.variant);
    record.add("peer_seconds", best.score.seconds);
    if (best.iterations) record.add("peer_iterations", best.iterations());
    record.add("ratio", *outcome.ratio).add("peers", std::move(each));
  }
  context_.print(record);
  return outcome;
}

std::string to_duration(double seconds) {
  if (seconds >= 1) return fmt::format("{:.3f} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.3f} ms", seconds * 1e3)
                         : fmt::format("{:.2f} us", seconds * 1e6);
}

}  // namespace meshla::bench

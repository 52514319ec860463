#include "apps/bench/race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "apps/bench/front_ends.hpp"
#include "apps/reference/scalapack.hpp"
#include "dist/grid_state.hpp"
#include "meshla/profile.hpp"
#include "node_kernels/host/host_backend.hpp"

namespace meshla::bench {
namespace {

// What the peer's runners-up may take of each round after the first.
constexpr double seconds_for_rematches = 2;

double entries_of(const Problem& problem) {
  return static_cast<double>(problem.m) * static_cast<double>(problem.n);
}

void record_memory(const MemoryWatch& watch, const Communicator& ranks, Result& result) {
  const std::optional<Index> growth = watch.peak_growth();
  if (ranks.all_reduced(Reduce::min, Index{growth.has_value()}) == 0) return;
  const Index matrix = cli::with_scalar_type(result.problem.type, [&]<Scalar T>() {
    return result.problem.m * result.problem.n * Index{sizeof(T)};
  });
  result.extra_bytes = std::max<Index>(0, ranks.all_reduced(Reduce::sum, *growth) - matrix);
  result.extra_share = static_cast<double>(*result.extra_bytes) / static_cast<double>(matrix);
}

std::string simd_of(const Backend& backend) {
  for (const auto& fact : backend.facts()) {
    if (fact.first == "simd") return fact.second;
  }
  return {};
}

}  // namespace

std::string Result::label() const {
  return problem.label() + (interface == Interface::api ? "" : ", " + name_of(interface));
}

bool Result::passed() const {
  return score.passed && (!comparison || comparison->passed) &&
         std::all_of(peers.begin(), peers.end(), [](const auto& p) { return p.score.passed; });
}

Race::Race(cli::Context& context, Rules rules)
    : context_(context),
      ranks_(Communicator::duplicate(context.comm())),
      rules_(std::move(rules)),
      search_(
          rules_.libraries, ranks_.size(), rules_.peer_blocks,
          [this](const Problem& problem, PeerSetting& setting) { take_turn(problem, setting); }) {}

GridOptions Race::grid_options(const Problem& problem) const {
  GridOptions options = context_.grid_options(problem.m, problem.n);
  if (problem.routine == Routine::gemr2d) options.shape = problem.from.shape;
  options.progress = nullptr;
  return options;
}

Layout Race::layout(const Problem& problem) const {
  if (problem.routine == Routine::gemr2d) return {problem.from.block, problem.from.block};
  return context_.layout();
}

Contender* Race::factors_for(const Problem& problem) {
  if (!problem.traits().takes_factors) return nullptr;
  if (factored_label_ != problem.label()) {
    factored_.reset();
    const Grid host(context_.comm(), {.backend = "host", .threads = 1});
    factored_ = make_meshla_contender(problem, host, {});
    factored_label_ = problem.label();
  }
  return factored_.get();
}

// On the layout of a program that was tuned for ScaLAPACK, unless the flags name another.
std::unique_ptr<Contender> Race::make_drop_in(const Problem& problem, const Grid& grid,
                                              const std::vector<PeerSetting>& peers) {
  constexpr Index usual_block = 64;
  PeerSetting setting{&rules_.drop_in.value(), grid.shape(), layout(problem).col_block};
  const auto best = std::find_if(peers.begin(), peers.end(),
                                 [](const PeerSetting& peer) { return peer.is_distributed(); });
  if (best != peers.end() && !context_.flags().grid) setting.shape = best->shape;
  if (setting.block == 0) setting.block = best != peers.end() ? best->block : usual_block;

  // It has no options but the environment.
  setenv("OMP_NUM_THREADS", std::to_string(grid.threads()).c_str(), /*overwrite=*/1);
  setenv("MESHLA_BACKEND", grid.backend().name().c_str(), /*overwrite=*/1);
  setenv("MESHLA_CONFIG", grid.config().c_str(), /*overwrite=*/1);
  return make_peer_contender(problem, setting, context_.comm(), factors_for(problem));
}

void Race::enter(Entrant& entrant, const Grid& grid, const std::vector<PeerSetting>& peers) {
  const Problem& problem = entrant.result.problem;
  switch (entrant.result.interface) {
    case Interface::api:
      entrant.contender = make_meshla_contender(problem, grid, layout(problem));
      break;
    case Interface::solver:
      entrant.contender = make_solver_contender(problem, grid, layout(problem));
      break;
    case Interface::drop_in:
      entrant.contender = make_drop_in(problem, grid, peers);
      break;
    case Interface::cli:
    case Interface::service:
      entrant.contender = make_front_end(entrant.result.interface,
                                         make_dense_errand(problem, grid, layout(problem)), grid,
                                         context_.flags().block);
      break;
  }
  entrant.result.distribution = entrant.contender->distribution();
}

void Race::make_first_call(Entrant& api, const Grid& grid, const MemoryWatch& watch) const {
  Result& result = api.result;
  grid.take_modelled();
  time_call(
      ranks_, [&] { api.contender->call(); }, result.score);
  result.modelled = grid.take_modelled();
  if (result.problem.is_factorization() && grid.backend().host_accessible()) {
    record_memory(watch, ranks_, result);
  }
  result.score.passed = api.contender->check_and_reset() <= 1;
}

void Race::take_turn(const Problem& problem, PeerSetting& setting) {
  context_.show_progress(
      problem.label() + ": " +
      (setting.is_distributed()
           ? fmt::format("ScaLAPACK, grid {}, nb {}", to_text(setting.shape), setting.block)
           : "LAPACK"));
  make_peer_contender(problem, setting, context_.comm(), factors_for(problem))
      ->take_turn(ranks_, rules_.pace, setting.score);
}

// Each round halves the field.
void Race::give_rematches(const Problem& problem, Index round, std::vector<PeerSetting>& peers) {
  const double seconds = seconds_for_rematches * (rules_.pace == Pace::brisk ? 0.05 : 1);
  const Index affordable = 1 + static_cast<Index>(seconds / peers.front().score.seconds);
  const Index field = ceil_div(std::ssize(peers), Index{1} << std::min<Index>(round, 30));
  for (Index i = 0; i < std::min(field, affordable); ++i) take_turn(problem, peers[i]);
  sort_by_speed(peers);
}

double Race::measure_peak(const Problem& problem, const Grid& grid) const {
  ranks_.barrier();
  const double fp64 = ranks_.all_reduced(Reduce::sum, host::measure_peak_gflops(grid.threads()));
  return problem.type.is_single ? 2 * fp64 : fp64;
}

// A modelled timeline needs a backend of its own. A measured one is of a call on the warm grid.
void Race::trace(const Entrant& api, const Grid& grid) const {
  if (api.result.modelled) {
    const Problem& problem = api.result.problem;
    GridOptions options = grid_options(problem);
    options.trace = rules_.trace;
    return make_meshla_contender(problem, Grid(context_.comm(), options), layout(problem))->call();
  }
  ranks_.barrier();
  grid.state().timeline().start(rules_.trace);
  api.contender->call();
  write_trace(grid);
}

void Race::study_mesh(const Grid& grid, Result& result) const {
  const Problem& problem = result.problem;
  grid.all_or_none([&] {
    if (grid.rank() != 0) return;
    MeshStudy study({.threads = grid.threads(), .config = grid.config()});
    if (problem.traits().job != Job::copy) {
      result.modelled_share =
          problem.work() / result.modelled->seconds / 1e9 / (study.peak_gflops() * grid.size());
    }
    if (has_baseline(problem)) result.comparison = compare_on_mesh(context_, problem, study);
  });
}

std::vector<Result> Race::run(const Problem& problem) {
  // The first run starts from nothing, so that all the memory that meshla takes is seen.
  context_.show_progress(problem.label() + ": meshla");
  factored_.reset();
  factored_label_.clear();
  const MemoryWatch watch;
  const Grid grid(context_.comm(), grid_options(problem));
  const bool has_peer = !rules_.libraries.empty();
  const bool has_peak = grid.backend().name() == "host" && problem.traits().job != Job::copy &&
                        rules_.pace == Pace::usual;
  std::vector<PeerSetting> peers;
  std::vector<Entrant> entrants;
  std::unique_ptr<Contender> cusolver;
  for (const Interface interface : rules_.interfaces) {
    if (!problem.is_offered_by(interface)) continue;
    Entrant& entrant = entrants.emplace_back(Entrant{
        {problem, interface, grid.backend().name(), simd_of(grid.backend()), grid.threads()}});
    if (interface != Interface::api) continue;
    enter(entrant, grid, peers);
    if (has_peer) reference::require_indexable(entries_of(problem) / ranks_.size());
    make_first_call(entrant, grid, watch);
    if (!rules_.cusolver || !problem.is_factorization()) continue;
    cusolver = make_cusolver_contender(problem, *entrant.contender);
    peers = {{&*rules_.cusolver}};
  }

  std::optional<double> peak;
  for (Index round = 0, rounds = 1; round < rounds; ++round) {
    if (has_peer) {
      let_threads_fall_asleep(grid.threads(), openmp_spin);
      if (round == 0) {
        peers = search_.survey(problem);
      } else {
        give_rematches(problem, round, peers);
      }
      let_threads_fall_asleep(grid.threads(), blas_spin);
    }
    if (cusolver) cusolver->take_turn(ranks_, rules_.pace, peers.front().score);
    if (has_peak) peak = std::max(peak.value_or(0), measure_peak(problem, grid));
    for (Entrant& entrant : entrants) {
      context_.show_progress(entrant.result.label() + ": meshla");
      if (!entrant.contender) enter(entrant, grid, peers);
      entrant.contender->take_turn(ranks_, rules_.pace, entrant.result.score);
    }
    rounds =
        rules_.rounds != 0 ? rules_.rounds : usual_rounds(entrants.front().result.score.seconds);
  }
  if (has_peer) search_.remember(problem, peers);
  if (!rules_.trace.empty()) trace(entrants.front(), grid);

  std::vector<Result> results;
  for (const Entrant& entrant : entrants) {
    Result& result = results.emplace_back(entrant.result);
    result.report = entrant.contender->report();
    result.peak_gflops = peak;
    result.peers = peers;
    if (result.modelled) study_mesh(grid, result);
  }
  return results;
}

}  // namespace meshla::bench

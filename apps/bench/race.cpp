#include "apps/bench/race.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/bench/memory_watch.hpp"
#include "apps/reference/scalapack.hpp"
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

}  // namespace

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

void Race::time_call(Contender& contender, Score& score) const {
  bench::time_call(
      ranks_, [&] { contender.call(); }, score);
}

void Race::take_turn(Contender& contender, Score& score) const {
  for (Index run = 0; run < runs_per_turn(score.seconds); ++run) {
    time_call(contender, score);
    score.passed &= contender.check_and_reset() <= 1;
  }
}

void Race::take_turn(const Problem& problem, PeerSetting& setting) const {
  context_.show_progress(fmt::format("{}: ScaLAPACK, grid {}x{}, nb {}", problem.label(),
                                     setting.shape.rows, setting.shape.cols, setting.block));
  // The grid only holds and checks the matrices. With one thread it leaves none spinning.
  const Grid grid(context_.comm(), {.shape = setting.shape, .backend = "host", .threads = 1});
  take_turn(*make_peer_contender(problem, *setting.library, grid, setting.block), setting.score);
}

void Race::measure_peak(Result& result) const {
  if (result.backend != "host") return;
  ranks_.barrier();
  const double fp64 = ranks_.all_reduced(Reduce::sum, host::measure_peak_gflops(result.threads));
  const double peak = result.problem.type.is_single ? 2 * fp64 : fp64;
  result.peak_gflops = std::max(result.peak_gflops.value_or(0), peak);
}

void Race::study_mesh(const Grid& grid, GridOptions options, Result& result) const {
  const Problem& problem = result.problem;
  if (!rules_.trace.empty()) {
    options.trace = rules_.trace;
    make_meshla_contender(problem, Grid(context_.comm(), options), context_.layout())->call();
  }
  grid.all_or_none([&] {
    if (grid.rank() != 0) return;
    MeshStudy study({.threads = grid.threads(), .config = grid.config()});
    result.modelled_share =
        problem.flops() / result.modelled->seconds / 1e9 / (study.peak_gflops() * grid.size());
    if (has_baseline(problem)) result.comparison = compare_on_mesh(context_, problem, study);
  });
}

Result Race::run(const Problem& problem) {
  const bool has_peer = !rules_.libraries.empty();
  const std::string task = problem.label() + ": meshla";
  GridOptions options = context_.grid_options(problem.m, problem.n);
  options.progress = nullptr;

  // The first run starts from nothing, so that all the memory that meshla takes is seen.
  context_.show_progress(task);
  const MemoryWatch watch;
  const Grid grid(context_.comm(), options);
  const auto meshla = make_meshla_contender(problem, grid, context_.layout());
  if (has_peer) reference::require_indexable(entries_of(problem) / ranks_.size());
  Result result{problem, grid.backend().name(), grid.shape(), grid.threads(),
                meshla->layout().col_block};
  grid.take_modelled();
  time_call(*meshla, result.score);
  result.modelled = grid.take_modelled();
  if (problem.is_factorization() && grid.backend().host_accessible()) {
    record_memory(watch, ranks_, result);
  }
  result.score.passed = meshla->check_and_reset() <= 1;

  const Index rounds = rules_.rounds != 0 ? rules_.rounds : usual_rounds(result.score.seconds);
  std::unique_ptr<Contender> cusolver;
  if (rules_.cusolver && problem.is_factorization()) {
    cusolver = make_cusolver_contender(problem, *meshla);
    result.peers = {{&*rules_.cusolver, grid.shape()}};
  }
  Index rivals = 0;
  for (Index round = 0; round < rounds; ++round) {
    if (has_peer) {
      let_threads_fall_asleep(grid.threads());
      if (round == 0) {
        result.peers = search_.survey(problem);
        rivals = std::ssize(result.peers);
      } else {
        const double affordable = seconds_for_rematches / result.peers.front().score.seconds;
        rivals = std::min(ceil_div(rivals, 2), 1 + static_cast<Index>(affordable));
        for (Index i = 0; i < rivals; ++i) take_turn(problem, result.peers[i]);
        sort_by_speed(result.peers);
      }
      let_threads_fall_asleep(grid.threads());
    }
    if (cusolver) take_turn(*cusolver, result.peers.front().score);
    context_.show_progress(task);
    measure_peak(result);
    take_turn(*meshla, result.score);
  }
  if (has_peer) search_.remember(problem, result.peers);
  if (result.modelled) study_mesh(grid, options, result);
  return result;
}

}  // namespace meshla::bench

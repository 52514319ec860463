#include "apps/bench/mesh_comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "apps/bench/contender.hpp"
#include "apps/bench/workload.hpp"

namespace meshla::bench {
namespace {

constexpr std::array<double, 7> swept_launch_microseconds{1, 2, 3, 4, 5, 10, 30};

/// Calls seconds_with(block) on powers of two, outward from 32, until the neighbours of the best
/// are both known to be slower. A panel is one block.
template <class Time>
void search_blocks(const Problem& problem, Time seconds_with) {
  Index best = problem.is_panel ? problem.n : 32;
  double least = seconds_with(best);
  const auto improves = [&](Index block) {
    const double seconds = seconds_with(block);
    if (seconds >= least) return false;
    best = block;
    least = seconds;
    return true;
  };
  if (problem.is_panel) return;
  while (best < problem.n && improves(2 * best)) continue;
  while (1 < best && best <= 32 && improves(best / 2)) continue;
}

template <Scalar T>
void run_baseline(MeshStudy& study, Index block, Workload<T>& work) {
  const View<T> a = work.a.local();
  if (work.problem.routine == Routine::lu) work.pivots = study.baseline_lu(block, a);
  if (work.problem.routine == Routine::cholesky) study.baseline_cholesky(block, a);
  if (work.problem.routine == Routine::qr)
    work.tau = study.baseline_qr(block, work.problem.is_panel, a);
}

}  // namespace

double MeshComparison::speedup_at(std::size_t setting, double launch_microseconds) const {
  double best = std::numeric_limits<double>::infinity();
  for (const Baseline& baseline : baselines) {
    best = std::min(best, baseline.time.at(setting, launch_microseconds));
  }
  return best / own.at(setting, launch_microseconds);
}

std::pair<double, double> MeshComparison::speedup_range() const {
  std::pair range(speedup(), speedup());
  for (std::size_t setting = 0; setting < own.kernel_seconds.size(); ++setting) {
    for (const double launch : swept_launch_microseconds) {
      const double ratio = speedup_at(setting, launch);
      range = {std::min(range.first, ratio), std::max(range.second, ratio)};
    }
  }
  return range;
}

void MeshComparison::add_to(cli::Record& record) const {
  record.add("baseline_modelled_seconds", baseline_seconds());
  record.add("baseline_nb", baselines.front().block);
  record.add("baseline_launches", baselines.front().time.launches);
  record.add("modelled_speedup", speedup());
  record.add("modelled_speedup_least", speedup_range().first);
  record.add("modelled_speedup_most", speedup_range().second);

  std::vector<cli::Record> by_partition(seconds_by_partition.size());
  for (std::size_t i = 0; i < by_partition.size(); ++i) {
    by_partition[i].add("partition", MeshStudy::partitions()[i]);
    by_partition[i].add("modelled_seconds", seconds_by_partition[i]);
    by_partition[i].add("modelled_speedup", baseline_seconds() / seconds_by_partition[i]);
  }
  std::vector<cli::Record> by_launch;
  for (const double launch : swept_launch_microseconds) {
    by_launch.emplace_back().add("launch_microseconds", launch);
    by_launch.back().add("modelled_speedup", speedup_at(0, launch));
  }
  record.add("by_partition", by_partition).add("by_launch_cost", by_launch);
}

std::vector<std::string> MeshComparison::to_lines() const {
  std::string by_partition = "by partition:";
  for (std::size_t i = 0; i < seconds_by_partition.size(); ++i) {
    by_partition += fmt::format("  {} {:.1f}x", MeshStudy::partitions()[i],
                                baseline_seconds() / seconds_by_partition[i]);
  }
  std::string by_launch = "by launch cost:";
  for (const double launch : swept_launch_microseconds) {
    by_launch += fmt::format("  {} us {:.1f}x", launch, speedup_at(0, launch));
  }
  return {fmt::format("{:.1f}x CPE_BLAS ({:.3g} s, nb {}) on one core group; {:.1f}x to {:.1f}x "
                      "over the sweeps",
                      speedup(), baseline_seconds(), baselines.front().block, speedup_range().first,
                      speedup_range().second),
          by_partition, by_launch};
}

bool has_baseline(const Problem& problem) {
  return problem.is_factorization() && problem.m >= problem.n && problem.uplo == Uplo::lower;
}

MeshComparison compare_on_mesh(cli::Context& context, const Problem& problem, MeshStudy& study) {
  const Grid grid(
      MPI_COMM_SELF,
      {.threads = 1, .config = context.flags().config, .custom_backend = study.backend()});
  MeshComparison comparison;
  const auto time = [&](const auto& call, auto& checker) {
    study.take_time();
    call();
    SweptTime taken = study.take_time();
    comparison.passed &= checker.check_and_reset() <= 1;
    return taken;
  };

  context.show_progress(problem.label() + ": partitions");
  {
    const auto meshla = make_meshla_contender(problem, grid, context.layout());
    const auto call = [&] { meshla->call(); };
    for (std::size_t partition = 0; partition < MeshStudy::partitions().size(); ++partition) {
      study.force_partition(partition);
      comparison.seconds_by_partition.push_back(time(call, *meshla).seconds);
    }
    study.force_partition(std::nullopt);
    comparison.own = time(call, *meshla);
  }

  cli::with_scalar_type(problem.type, [&]<Scalar T>() {
    Workload<T> work(problem, Workload<T>::allocate_on(grid, {}));
    search_blocks(problem, [&](Index block) {
      context.show_progress(fmt::format("{}: CPE_BLAS, nb {}", problem.label(), block));
      comparison.baselines.push_back(
          {block, time([&] { run_baseline(study, block, work); }, work)});
      return comparison.baselines.back().time.seconds;
    });
  });
  std::stable_sort(comparison.baselines.begin(), comparison.baselines.end(),
                   [](const auto& a, const auto& b) { return a.time.seconds < b.time.seconds; });
  return comparison;
}

}  // namespace meshla::bench

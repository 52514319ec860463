#pragma once

#include <string>
#include <vector>

#include "apps/bench/problem.hpp"
#include "apps/cli/context.hpp"
#include "node_kernels/sunway/study.hpp"

namespace meshla::bench {

/// A factorization on one emulated core group, by meshla and by the baseline CPE_BLAS.
struct MeshComparison {
  struct Baseline {
    Index block;
    SweptTime time;
  };

  SweptTime own;
  /// With every panel held to one partition.
  std::vector<double> seconds_by_partition;
  /// One for each block size tried, fastest first.
  std::vector<Baseline> baselines;
  bool passed = true;

  double baseline_seconds() const { return baselines.front().time.seconds; }
  double speedup() const { return baseline_seconds() / own.seconds; }
  /// Over the baseline's best block size at this setting.
  double speedup_at(std::size_t setting, double launch_microseconds) const;
  /// The least and the greatest, over all the sweeps.
  std::pair<double, double> speedup_range() const;

  void add_to(cli::Record& record) const;
  std::vector<std::string> to_lines() const;
};

/// Whether the baseline has this problem.
bool has_baseline(const Problem& problem);

/// Runs on the calling rank alone, and checks every result.
MeshComparison compare_on_mesh(cli::Context& context, const Problem& problem, MeshStudy& study);

}  // namespace meshla::bench

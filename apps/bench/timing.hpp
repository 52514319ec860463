#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <thread>

#include "dist/communicator.hpp"

namespace meshla::bench {

/// What the runs of one contender came to. It is the same on every rank.
struct Score {
  /// The fastest run, which lasts until the last rank is done.
  double seconds = std::numeric_limits<double>::infinity();
  Index runs = 0;
  /// Whether every result passed its check.
  bool passed = true;
};

inline void time_call(const Communicator& ranks, const std::function<void()>& call, Score& score) {
  ranks.barrier();
  const double start = MPI_Wtime();
  call();
  const double seconds = MPI_Wtime() - start;
  score.seconds = std::min(score.seconds, ranks.all_reduced(Reduce::max, seconds));
  ++score.runs;
}

/// A brisk race is one of hundreds, and repeats its calls less.
enum class Pace { usual, brisk };

/// A turn repeats a short call, so that its best run finds the caches and the clock warm.
inline Index runs_per_turn(double seconds_per_run, Pace pace = Pace::usual) {
  const double scale = pace == Pace::brisk ? 0.1 : 1;
  if (seconds_per_run > 0.1 * scale) return 1;
  return static_cast<Index>(std::clamp(0.04 * scale / seconds_per_run, 3.0, 40.0));
}

inline Index usual_rounds(double seconds_per_run) {
  if (seconds_per_run < 0.3) return 5;
  return seconds_per_run < 2 ? 3 : 2;
}

// Idle threads spin for less than this, and would meanwhile slow the other side's.
inline constexpr std::chrono::milliseconds openmp_spin{30};
inline constexpr std::chrono::milliseconds blas_spin{150};

inline void let_threads_fall_asleep(int threads, std::chrono::milliseconds spin) {
  if (threads > 1) std::this_thread::sleep_for(spin);
}

}  // namespace meshla::bench

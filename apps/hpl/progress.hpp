#pragma once

#include <string>

#include "apps/cli/context.hpp"
#include "apps/hpl/input.hpp"
#include "apps/hpl/linpack.hpp"

namespace meshla::hpl {

/// Such as "40 s", "12 min" or "3.5 h".
std::string describe_seconds(double seconds);

/// How far the whole run is, and how long it has left: on the progress line of a terminal, or else
/// in lines for a batch job's log, ever further apart.
class Progress {
 public:
  Progress(cli::Context& context, const Input& input);

  void start_test(Problem problem, GridShape grid);
  /// The share of this test's operations that is done.
  void advance(double fraction);

 private:
  std::string describe(double fraction, double now) const;

  cli::Context& context_;
  Index tests_;
  Index test_ = 0;
  Problem problem_;
  GridShape grid_;
  double all_operations_ = 0;
  double earlier_operations_ = 0;
  double run_start_ = 0;
  double next_line_ = 0;
};

}  // namespace meshla::hpl

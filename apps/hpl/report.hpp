#pragma once

#include <fstream>
#include <string>
#include <string_view>

#include "apps/cli/context.hpp"
#include "apps/hpl/input.hpp"
#include "apps/hpl/linpack.hpp"

namespace meshla::hpl {

/// HPL's output, column for column, on the device that the input names. For rank 0 alone.
class Report {
 public:
  /// Replaces the output file, if there is one, and writes the banner and the parameters.
  Report(cli::Context& context, const Input& input, std::string backend, bool mixed_precision);

  /// `variant` is the label of the test's variant.
  void add(const Result& result, std::string_view variant);
  void write_summary();

  bool has_failures() const { return failed_ + skipped_ > 0; }

 private:
  /// Whole lines. They are flushed, so that a job that is killed keeps its results.
  void write(const std::string& text);

  cli::Context& context_;
  const Input& input_;
  std::string backend_;
  std::ofstream file_;
  Index passed_ = 0;
  Index failed_ = 0;
  Index skipped_ = 0;
};

}  // namespace meshla::hpl

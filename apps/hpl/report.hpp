#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "apps/cli/context.hpp"
#include "apps/hpl/input.hpp"
#include "apps/hpl/linpack.hpp"
#include "src/formats/file.hpp"

namespace meshla::hpl {

/// HPL's output, column for column, on the device that the input names. For rank 0 alone.
class Report {
 public:
  /// Writes the banner and the parameters.
  Report(cli::Context& context, const Input& input, std::string backend, bool mixed_precision);

  /// `variant` is the label of the test's variant.
  void add(const Result& result, std::string_view variant);
  /// Only now does the output file appear, if there is one.
  void write_summary();

  bool has_failures() const { return failed_ + skipped_ > 0; }

 private:
  /// Whole lines.
  void write(const std::string& text);

  cli::Context& context_;
  const Input& input_;
  std::string backend_;
  std::optional<formats::OutputFile> file_;
  Index passed_ = 0;
  Index failed_ = 0;
  Index skipped_ = 0;
};

}  // namespace meshla::hpl

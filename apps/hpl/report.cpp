#include "apps/hpl/report.hpp"

#include <array>
#include <cmath>
#include <ctime>
#include <utility>

#include "apps/cli/modelled.hpp"
#include "dist/io/naming.hpp"

namespace meshla::hpl {
namespace {

std::string rule(char c) { return std::string(80, c) + '\n'; }

constexpr const char* not_hpl =
    R"(NOT AN HPL RESULT: the matrix is factored in single precision, and the solution
refined to double. T/V starts with M, not W. Gflops divides HPL's count by the time.

)";

std::string banner(std::string_view backend) {
  return rule('=') +
         fmt::format(R"(meshla-hpl {}  --  the Linpack benchmark in the layout of HPLinpack 2.3
Solved by meshla on its {} backend, not by HPL's code.
Lines 14 to 31 of the input (PFACT to ALIGN below) tune HPL's algorithm and are
not used: each variant is the same solve, timed again under its own T/V label.
)",
                     MESHLA_VERSION, backend) +
         rule('=') + R"(
An explanation of the input/output parameters follows:
T/V    : Wall time / encoded variant.
N      : The order of the coefficient matrix A.
NB     : The partitioning blocking factor.
P      : The number of process rows.
Q      : The number of process columns.
Time   : Time in seconds to solve the linear system.
Gflops : Rate of execution for solving the linear system.

)";
}

/// Eight values to a line.
template <class Values, class Show = std::identity>
std::string list(std::string_view name, const Values& values, Show show = {}) {
  std::string text = fmt::format("{:<7}:", name);
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += fmt::format("{}{:>8} ", i > 0 && i % 8 == 0 ? "\n        " : "", show(values[i]));
  }
  return text + '\n';
}

std::string variant_parameters(const Variants& variants) {
  const auto factorization = [](Index code) { return std::array{"Left", "Crout", "Right"}[code]; };
  const auto broadcast = [](Index code) {
    return std::array{"1ring", "1ringM", "2ring", "2ringM", "Blong", "BlongM"}[code];
  };
  const auto form = [](bool transposed) { return transposed ? "transposed" : "no-transposed"; };
  const std::array<std::string, 3> swaps{
      "Binary-exchange", "Spread-roll (long)",
      fmt::format("Mix (threshold = {})", variants.swap_threshold)};
  return list("PFACT", variants.pfacts, factorization) + list("NBMIN", variants.nbmins) +
         list("NDIV", variants.ndivs) + list("RFACT", variants.rfacts, factorization) +
         list("BCAST", variants.bcasts, broadcast) + list("DEPTH", variants.depths) +
         fmt::format(R"(SWAP   : {}
L1     : {} form
U      : {} form
EQUIL  : {}
ALIGN  : {} double precision words
)",
                     swaps[variants.swap], form(variants.l1_transposed),
                     form(variants.u_transposed), variants.equilibration ? "yes" : "no",
                     variants.alignment);
}

std::string parameters(const Input& input) {
  return "The following parameter values will be used:\n\n" + list("N", input.orders) +
         list("NB", input.blocks) +
         fmt::format("PMAP   : {}-major process mapping\n",
                     input.mapping == Mapping::row_major ? "Row" : "Column") +
         list("P", input.grids, [](GridShape grid) { return grid.rows; }) +
         list("Q", input.grids, [](GridShape grid) { return grid.cols; }) +
         variant_parameters(input.variants) + '\n';
}

std::string check_rules(double threshold) {
  return rule('-') + fmt::format(R"(
- The matrix A is randomly generated for each test.
- The following scaled residual check will be computed:
      ||Ax-b||_oo / ( eps * ( || x ||_oo * || A ||_oo + || b ||_oo ) * N )
- The relative machine precision (eps) is taken to be      {:21.6e}
- Computational tests pass if scaled residuals are less than {:19.1f}

)",
                                 unit_roundoff, threshold);
}

std::string heading() {
  return rule('=') +
         "T/V                N    NB     P     Q               Time                 Gflops\n" +
         rule('-');
}

/// Ends with a newline.
std::string time_stamp(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::array<char, 26> text{};
  return ctime_r(&seconds, text.data());
}

std::string timing(const Result& result, std::string_view label) {
  return fmt::format("{}{:12} {:5} {:5} {:5} {:18.2f}    {:19.4e}\n", label, result.problem.order,
                     result.problem.block, result.grid.rows, result.grid.cols, result.seconds,
                     result.gflops()) +
         fmt::format("HPL_pdgesv() start time {}\nHPL_pdgesv() end time   {}\n",
                     time_stamp(result.start), time_stamp(result.end));
}

std::string modelled_timing(const Problem& problem, const Modelled& modelled) {
  const double rate = modelled.seconds > 0 ? problem.operations() / modelled.seconds / 1e9 : 0;
  return fmt::format(
      R"(The result above is the emulator's own speed. These figures are not measured:
Modelled time: {}
Modelled rate: {:.4g} Gflop/s, without messages between ranks

)",
      cli::to_text(modelled), rate);
}

std::string verdict(const Check& check, double threshold) {
  std::string text =
      rule('-') +
      fmt::format("||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= {:>16.8e} ...... {}\n",
                  check.scaled_residual, check.passes(threshold) ? "PASSED" : "FAILED");
  if (check.passes(threshold) || std::isnan(check.scaled_residual)) return text;
  return text + fmt::format(R"(||Ax-b||_oo  . . . . . . . . . . . . . . . . . = {:18.6f}
||A||_oo . . . . . . . . . . . . . . . . . . . = {:18.6f}
||A||_1  . . . . . . . . . . . . . . . . . . . = {:18.6f}
||x||_oo . . . . . . . . . . . . . . . . . . . = {:18.6f}
||x||_1  . . . . . . . . . . . . . . . . . . . = {:18.6f}
||b||_oo . . . . . . . . . . . . . . . . . . . = {:18.6f}
)",
                            check.r_infinity, check.a_infinity, check.a_one, check.x_infinity,
                            check.x_one, check.b_infinity);
}

cli::Record as_record(const Result& result, const std::string& label, const std::string& backend) {
  cli::Record record;
  record.add("op", result.problem.mixed_precision ? "mixed_linpack" : "hpl")
      .add("backend", backend)
      .add("variant", label);
  record.add("n", result.problem.order).add("nb", result.problem.block);
  record.add("grid", fmt::format("{}x{}", result.grid.rows, result.grid.cols));
  record.add("seconds", result.seconds).add("gflops", result.gflops());
  cli::add_modelled(record, result.modelled);
  return record;
}

}  // namespace

Report::Report(cli::Context& context, const Input& input, std::string backend, bool mixed_precision)
    : context_(context), input_(input), backend_(std::move(backend)) {
  if (input_.device == Device::file) {
    io::naming(input_.output_file, [&] { file_.emplace(input_.output_file); });
  }
  write(banner(backend_) + (mixed_precision ? not_hpl : "") + parameters(input_) +
        (input_.is_checked() ? check_rules(input_.threshold) : ""));
}

void Report::add(const Result& result, std::string_view variant) {
  const std::string label = fmt::format("{}{}{}", result.problem.mixed_precision ? 'M' : 'W',
                                        input_.mapping == Mapping::row_major ? 'R' : 'C', variant);
  const bool first = passed_ + failed_ + skipped_ == 0;
  std::string text = first || result.check ? heading() : "";
  if (result.seconds > 0) text += timing(result, label);
  if (result.modelled) text += modelled_timing(result.problem, *result.modelled);

  cli::Record record = as_record(result, label, backend_);
  for (const std::string& fallback : result.fallbacks) context_.warn("gave up " + fallback);
  if (!result.failure.empty()) {
    ++skipped_;
    context_.warn(result.failure);
    record.add("passed", false);
  } else if (result.check) {
    const bool passed = result.check->passes(input_.threshold);
    ++(passed ? passed_ : failed_);
    text += verdict(*result.check, input_.threshold);
    record.add("residual", result.check->scaled_residual).add("passed", passed);
  } else {
    ++passed_;
  }
  // A job that ends early leaves no file, so its log keeps the results.
  if (file_) context_.note(record.to_json());
  write(text);
  context_.print(record);
}

void Report::write_summary() {
  const auto count = [](Index tests, std::string_view what) {
    return fmt::format("{:15} tests {}\n", tests, what);
  };
  const std::string completed = input_.is_checked()
                                    ? count(passed_, "completed and passed residual checks,") +
                                          count(failed_, "completed and failed residual checks,")
                                    : count(passed_, "completed without checking,");
  write(rule('=') +
        fmt::format("\nFinished {:6} tests with the following results:\n",
                    passed_ + failed_ + skipped_) +
        completed + count(skipped_, "skipped because of illegal input values.") + rule('-') +
        "\nEnd of Tests.\n" + rule('='));
  if (file_) io::naming(input_.output_file, [&] { file_->commit(); });
}

void Report::write(const std::string& text) {
  if (file_) return io::naming(input_.output_file, [&] { file_->write(text); });
  const bool to_output = input_.device == Device::standard_output;
  if (text.empty() || (to_output && context_.flags().json)) return;
  context_.write(to_output ? stdout : stderr, text.substr(0, text.size() - 1));
}

}  // namespace meshla::hpl

#include "apps/cli/solve_report.hpp"

#include <limits>

#include "apps/cli/modelled.hpp"
#include "dist/io/naming.hpp"
#include "src/formats/file.hpp"

namespace meshla::cli {
namespace {

std::string shape_of(const Grid& grid) {
  return fmt::format("{}x{}", grid.shape().rows, grid.shape().cols);
}

std::string rhs_of(const SolveRun& run) {
  return run.files.rhs.empty() ? default_rhs : run.files.rhs;
}

void print_records(Context& context, const Grid& grid, const SolveRun& run) {
  for (std::size_t k = 0; k < run.results.size(); ++k) {
    Record record = to_record(grid, run.plan, run.results[k]);
    if (run.ensemble) record.add("sample", static_cast<Index>(k + 1));
    record.add("matrix", run.files.matrices[k])
        .add("rhs", rhs_of(run))
        .add("rhs_count", run.ensemble ? 1 : run.b.cols);
    if (run.wrote_output) record.add("output", run.files.output);
    context.print(record);
  }
}

/// A label and its value on each line.
class Sheet {
 public:
  explicit Sheet(Context& context) : context_(context) {}

  void line(std::string_view label, std::string_view text) {
    context_.print(fmt::format("{:<16}{}", label, text));
  }
  void figure(std::string_view label, std::optional<double> value) {
    if (value) line(label, fmt::format("{:.2e}", *value));
  }

  void problem(const Grid& grid, const SolveRun& run) {
    line(run.ensemble ? "ensemble" : "matrix",
         fmt::format("{}, {} x {}, {}",
                     run.ensemble ? fmt::format("{} samples", run.results.size())
                                  : run.files.matrices.front(),
                     run.plan.a.rows, run.plan.a.cols, run.plan.type.name()));
    line("rhs", rhs_of(run));
    line("backend", fmt::format("{}, grid {}, {} thread{} per rank", grid.backend().name(),
                                shape_of(grid), grid.threads(), grid.threads() == 1 ? "" : "s"));
  }

  void files(const SolveRun& run) {
    if (!run.files.history.empty()) line("history", run.files.history);
    if (run.wrote_output) {
      line("solution", run.files.output);
    } else if (run.failures() == 0) {
      line("solution", "not kept; -o FILE writes it");
    }
  }

 private:
  Context& context_;
};

void print_one(Context& context, const Grid& grid, const SolveRun& run) {
  const Result& result = run.results.front();
  const Report& report = result.report;
  Sheet sheet(context);
  sheet.problem(grid, run);
  for (const std::string& fallback : report.fallbacks) sheet.line("gave up", fallback);
  sheet.line("method", fmt::format("{}{}", to_string(report.method),
                                   report.mixed_precision ? ", factored in single precision" : ""));
  if (report.preconditioner) sheet.line("preconditioner", to_string(*report.preconditioner));
  if (!report.preconditioner_note.empty()) sheet.line("note", report.preconditioner_note);
  sheet.line("seconds", fmt::format("{:.3g}", report.seconds));
  if (result.modelled) sheet.line("modelled", to_text(*result.modelled));
  sheet.figure("rcond", report.rcond);
  if (report.digits_left) {
    sheet.line("digits left",
               fmt::format("about {}: the matrix is ill-conditioned", *report.digits_left));
  }
  if (report.iterations) {
    sheet.line("iterations", std::to_string(*report.iterations));
  } else if (report.backward_error) {
    sheet.line("refinements", std::to_string(report.refinements));
  }
  sheet.figure("rel. residual", report.relative_residual);
  sheet.figure("backward error", report.backward_error);
  sheet.figure("residual norm", report.residual_norm);
  sheet.figure("forward error", result.forward_error);
  sheet.files(run);
  sheet.line("status", to_string(report.status));
}

void print_ensemble(Context& context, const Grid& grid, const SolveRun& run) {
  Sheet sheet(context);
  sheet.problem(grid, run);
  const auto row = [&](const auto&... cells) {
    context.print(fmt::format("{:>6}  {:<14}{:<9}{:>10}{:>15}{:>15}  {}", cells...));
  };
  const auto figure = [](std::optional<double> value) {
    return value ? fmt::format("{:.2e}", *value) : "-";
  };
  row("sample", "status", "method", "iterations", "rel. residual", "forward error", "matrix");
  double seconds = 0;
  for (std::size_t k = 0; k < run.results.size(); ++k) {
    const Result& result = run.results[k];
    const Report& report = result.report;
    row(k + 1, to_string(report.status), to_string(report.method), report.iterations.value_or(0),
        figure(report.relative_residual), figure(result.forward_error), run.files.matrices[k]);
    seconds += report.seconds;
  }
  sheet.line("seconds", fmt::format("{:.3g}", seconds));
  sheet.files(run);
  sheet.line("status", run.failures() == 0 ? "ok"
                                           : fmt::format("{} of {} samples failed", run.failures(),
                                                         run.results.size()));
}

}  // namespace

Record to_record(const Grid& grid, const Plan& plan, const Result& result) {
  const Report& report = result.report;
  constexpr double null = std::numeric_limits<double>::quiet_NaN();
  Record record;
  record.add("status", std::string(to_string(report.status)))
      .add("method", std::string(to_string(report.method)))
      .add("backend", grid.backend().name())
      .add("rows", plan.a.rows)
      .add("cols", plan.a.cols)
      .add("seconds", report.seconds)
      .add("backward_error", report.backward_error.value_or(null));
  if (is_iterative(report.method)) {
    record.add("iterations", report.iterations.value_or(0))
        .add("relative_residual", report.relative_residual.value_or(null));
  } else {
    record.add("rcond", report.rcond.value_or(null)).add("refinements", Index{report.refinements});
  }
  if (plan.options.mixed_precision) record.add("mixed_precision", report.mixed_precision);
  if (!report.ok()) record.add("message", report.message);
  if (report.preconditioner) {
    record.add("preconditioner", std::string(to_string(*report.preconditioner)));
  }
  if (!report.preconditioner_note.empty()) {
    record.add("preconditioner_note", report.preconditioner_note);
  }
  if (report.digits_left) record.add("digits_left", Index{*report.digits_left});
  if (report.residual_norm) record.add("residual_norm", *report.residual_norm);
  if (result.forward_error) record.add("forward_error", *result.forward_error);
  record.add("fallbacks", report.fallbacks)
      .add("type", plan.type.name())
      .add("grid", shape_of(grid))
      .add("threads", Index{grid.threads()});
  add_modelled(record, result.modelled);
  return record;
}

Index SolveRun::failures() const {
  return std::count_if(results.begin(), results.end(),
                       [](const Result& result) { return !result.report.ok(); });
}

void print_run(Context& context, const Grid& grid, const SolveRun& run) {
  if (context.flags().json) return print_records(context, grid, run);
  (run.ensemble ? print_ensemble : print_one)(context, grid, run);
  for (std::size_t k = 0; k < run.results.size(); ++k) {
    const Report& report = run.results[k].report;
    if (report.ok()) continue;
    context.print_error(fmt::format("{:?}: {}", run.files.matrices[k], report.message));
  }
}

void write_history(const Grid& grid, const SolveRun& run) {
  const auto write = [&] {
    if (grid.rank() != 0) return;
    formats::OutputFile file(run.files.history);
    file.write(fmt::format("{}iteration,relative_residual\n", run.ensemble ? "sample," : ""));
    for (int sample = 1; const Result& result : run.results) {
      const std::string prefix = run.ensemble ? fmt::format("{},", sample++) : "";
      std::string lines;
      for (Index iteration = 0; const double residual : result.report.history) {
        lines += fmt::format("{}{},{}\n", prefix, iteration++, residual);
      }
      file.write(lines);
    }
    file.commit();
  };
  io::naming(run.files.history, [&] { grid.all_or_none(write); });
}

}  // namespace meshla::cli

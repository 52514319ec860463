#include "apps/validate/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/cli/modelled.hpp"

namespace meshla::validate {
namespace {

constexpr std::string_view columns = "{:<9} {:<15} {:<29} {:>9} {:>9} {:>9} {:>7}  {}";

// The runs of one check on one matrix.
struct Row {
  const Finding* worst = nullptr;
  int runs = 0;
  int passes = 0;
};

bool share_a_row(const Finding& a, const Finding& b) {
  return a.subject.op == b.subject.op && a.subject.matrix == b.subject.matrix && a.check == b.check;
}

bool is_worse(const Finding& a, const Finding& b) {
  if (a.passed != b.passed) return b.passed;
  return a.residual * b.bound > b.residual * a.bound;
}

std::vector<Row> group_in_rows(const std::vector<Finding>& findings) {
  std::vector<Row> rows;
  for (const Finding& finding : findings) {
    auto row = std::find_if(rows.begin(), rows.end(),
                            [&](const Row& r) { return share_a_row(*r.worst, finding); });
    if (row == rows.end()) row = rows.insert(row, {&finding});
    if (is_worse(finding, *row->worst)) row->worst = &finding;
    ++row->runs;
    row->passes += finding.passed ? 1 : 0;
  }
  return rows;
}

std::string to_text(double value) { return fmt::format("{:.3g}", value); }

std::string to_text(const Subject& subject) {
  std::string text = subject.op;
  for (const std::string& part :
       {subject.matrix, subject.type, subject.schedule, subject.variant}) {
    if (!part.empty()) text += ", " + part;
  }
  return text;
}

std::string to_line(const Finding& finding) {
  return fmt::format("{}: {}: {}: meshla {:.3g}, ScaLAPACK {:.3g}, bound {:.3g}",
                     finding.passed ? "ok" : "FAILED", to_text(finding.subject), finding.check,
                     finding.residual, finding.reference_residual, finding.bound);
}

}  // namespace

void Findings::add(const Finding& finding) {
  findings_.push_back(finding);
  const Subject& subject = finding.subject;
  cli::Record record;
  record.add("op", subject.op).add("matrix", subject.matrix).add("type", subject.type);
  record.add("schedule", subject.schedule);
  if (!subject.variant.empty()) record.add("variant", subject.variant);
  record.add("check", finding.check).add("passed", finding.passed);
  record.add("residual", finding.residual).add("reference_residual", finding.reference_residual);
  cli::add_modelled(record, finding.modelled);
  context_.print(record.add("bound", finding.bound));
}

void Findings::skip(const Subject& subject, const std::string& reason) {
  const std::string line =
      fmt::format("skipped: {}: {}", to_text({.op = subject.op, .type = subject.type}), reason);
  if (std::find(skips_.begin(), skips_.end(), line) != skips_.end()) return;
  skips_.push_back(line);
  // Every record stands for a check that was made.
  if (context_.flags().json) context_.warn(line);
}

bool Findings::passed() const {
  return std::all_of(findings_.begin(), findings_.end(), [](const auto& f) { return f.passed; });
}

void Findings::print_table() const {
  if (!empty()) {
    context_.print(fmt::format(columns, "op", "matrix", "check", "meshla", "ScaLAPACK", "bound",
                               "passed", "result"));
  }
  for (const Row& row : group_in_rows(findings_)) {
    const Finding& worst = *row.worst;
    context_.print(fmt::format(columns, worst.subject.op, worst.subject.matrix, worst.check,
                               to_text(worst.residual), to_text(worst.reference_residual),
                               to_text(worst.bound), fmt::format("{}/{}", row.passes, row.runs),
                               worst.passed ? "ok" : "FAILED"));
  }
  if (!empty()) context_.print("");

  Index failures = 0;
  for (const Finding& finding : findings_) {
    if (!finding.passed || context_.flags().verbose) context_.print(to_line(finding));
    failures += finding.passed ? 0 : 1;
  }
  for (const std::string& line : skips_) context_.print(line);
  if (failures != 0) {
    context_.print(fmt::format("{} of {} checks FAILED", failures, findings_.size()));
  } else if (!empty()) {
    context_.print(fmt::format("all {} checks passed{}", findings_.size(),
                               skips_.empty() ? "" : "; others were skipped"));
  }
}

}  // namespace meshla::validate

#include "apps/bench/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "apps/cli/modelled.hpp"
#include "src/log.hpp"

namespace meshla::bench {
namespace {

constexpr std::string_view own_columns = "{:<40} {:>5} {:>4} {:>10} {:>8} {:>7} {:>5} {:>9} {:>6}";
constexpr std::string_view peer_columns = " | {:>4} {:>5} {:>4} {:>8} {:>6}";

std::string percent(double share) {
  return share < 9.99 ? fmt::format("{:.0f}%", 100 * share) : ">999%";
}

/// In GFlop/s, or for a copy in GB/s.
double rate_of(const Problem& problem, const Score& score) {
  return problem.work() / score.seconds / 1e9;
}

std::string peer_name(const PeerSetting& peer) {
  const reference::Library& library = *peer.library;
  if (peer.is_distributed() || library.blacs.grid_init == nullptr) return library.name;
  return library.blas.empty() ? "LAPACK" : "LAPACK of " + library.blas;
}

cli::Record to_record(const Result& result, int ranks) {
  const Problem& problem = result.problem;
  const std::string rate = problem.traits().job == Job::copy ? "gbytes_per_second" : "gflops";
  cli::Record record;
  record.add("op", problem.op()).add("interface", name_of(result.interface));
  if (problem.is_panel) record.add("method", name_of(problem.routine));
  record.add("backend", result.backend).add("type", problem.type.name());
  if (!result.simd.empty()) record.add("simd", result.simd);
  if (problem.is_mixed) record.add("precision", std::string("mixed"));
  record.add("m", problem.m).add("n", problem.n);
  if (problem.k != 0) record.add("k", problem.k);
  record.add("ranks", Index{ranks}).add("threads", Index{result.threads});
  record.add("grid", to_text(result.distribution.shape)).add("nb", result.distribution.block);
  if (problem.routine == Routine::gemr2d) {
    record.add("to_grid", to_text(problem.to.shape)).add("to_nb", problem.to.block);
  }
  record.add("seconds", result.score.seconds).add(rate, rate_of(problem, result.score));
  record.add("runs", result.score.runs).add("passed", result.passed());
  if (const std::optional<Report>& report = result.report) {
    record.add("refinements", Index{report->refinements}).add("fallbacks", report->fallbacks);
    if (report->backward_error) record.add("backward_error", *report->backward_error);
  }
  if (result.peak_gflops) record.add("peak_gflops", *result.peak_gflops);
  if (result.extra_bytes) {
    record.add("extra_memory_bytes", *result.extra_bytes);
    record.add("extra_memory_fraction", result.extra_share);
  }
  cli::add_modelled(record, result.modelled);
  if (result.modelled) record.add("modelled_share_of_peak", result.modelled_share);
  if (result.comparison) result.comparison->add_to(record);
  if (result.peers.empty()) return record;

  const PeerSetting& best = result.peers.front();
  record.add("peer", peer_name(best)).add("peer_library", best.library->path);
  if (!best.library->kernel.empty()) {
    record.add("peer_kernel", best.library->kernel);
    record.add("peer_threads", Index{best.library->threads});
  }
  if (best.is_distributed())
    record.add("peer_grid", to_text(best.shape)).add("peer_nb", best.block);
  record.add("peer_seconds", best.score.seconds).add("peer_" + rate, rate_of(problem, best.score));
  record.add("peer_runs", best.score.runs).add("peer_settings", Index{std::ssize(result.peers)});
  return record.add("ratio", result.ratio());
}

std::string to_line(const Result& result) {
  const double rate = rate_of(result.problem, result.score);
  const std::optional<double>& peak = result.peak_gflops;
  std::string line = fmt::format(
      own_columns, result.label(), to_text(result.distribution.shape), result.distribution.block,
      fmt::format("{:.6f}", result.score.seconds), fmt::format("{:.1f}", rate),
      peak ? fmt::format("{:.1f}", *peak) : "-", peak ? percent(rate / *peak) : "-",
      result.extra_bytes
          ? fmt::format("{:.1f}", static_cast<double>(*result.extra_bytes) / (1 << 20))
          : "-",
      result.extra_bytes ? percent(result.extra_share) : "-");
  if (!result.peers.empty()) {
    const PeerSetting& best = result.peers.front();
    line += fmt::format(peer_columns, best.library->number, to_text(best.shape),
                        best.is_distributed() ? fmt::to_string(best.block) : "-",
                        fmt::format("{:.1f}", rate_of(result.problem, best.score)),
                        fmt::format("{:.2f}x", result.ratio()));
  }
  if (result.problem.traits().job == Job::copy) line += "  in GB/s";
  if (result.report && !result.report->fallbacks.empty()) line += "  fell back";
  if (result.passed()) return line + "  ok";
  return line + (result.score.passed && (!result.comparison || result.comparison->passed)
                     ? "  FAILED: the peer's result is wrong"
                     : "  FAILED: meshla's result is wrong");
}

void print_summary(cli::Context& context, std::span<const Result> results,
                   const std::vector<std::string>& ops) {
  Ratios ratios;
  for (const Result& result : results) {
    if (std::find(ops.begin(), ops.end(), result.problem.op()) == ops.end()) continue;
    ratios.add(standing_of(result));
  }
  ratios.print(context, fmt::format("{}", fmt::join(ops, ",")));
}

void print_modelled_summary(cli::Context& context, std::span<const Result> results, Routine routine,
                            bool is_panel) {
  Index cases = 0;
  double sum = 0;
  double sum_of_logs = 0;
  for (const Result& result : results) {
    const Problem& problem = result.problem;
    if (!result.comparison || problem.routine != routine || problem.is_panel != is_panel) continue;
    ++cases;
    sum += result.comparison->speedup();
    sum_of_logs += std::log(result.comparison->speedup());
  }
  if (cases < 2) return;
  const std::string name = (is_panel ? "panel " : "") + name_of(routine);
  const double mean = sum / static_cast<double>(cases);
  const double geometric_mean = std::exp(sum_of_logs / static_cast<double>(cases));
  context.print(cli::Record()
                    .add("summary", name)
                    .add("cases", cases)
                    .add("mean_modelled_speedup", mean)
                    .add("geometric_mean_modelled_speedup", geometric_mean));
  context.print(fmt::format("{}: modelled mean {:.1f}x CPE_BLAS over {} cases, geometric {:.1f}x",
                            name, mean, cases, geometric_mean));
}

}  // namespace

void print_heading(cli::Context& context, const Grid& grid,
                   std::span<const reference::Library> libraries) {
  context.print(fmt::format("meshla: backend {}, ranks {}, threads per rank {}",
                            grid.backend().name(), grid.size(), grid.threads()));
  for (const reference::Library& library : libraries) {
    context.print(fmt::format("peer {}: {}", library.number, library.description()));
    if (library.threads != 0 && library.threads < grid.threads()) {
      context.warn(fmt::format("{} runs on only {} of {} threads, so the ratios are not fair",
                               library.name, library.threads, grid.threads()));
    }
  }
  context.print("");
}

Standing standing_of(const Result& result) {
  if (result.peers.empty()) return {result.label(), result.passed()};
  const bool does_more =
      result.interface != Interface::api && result.interface != Interface::drop_in;
  return {result.label(), result.passed(), result.ratio(), peer_name(result.peers.front()),
          does_more};
}

void print_columns(cli::Context& context, bool with_peer) {
  std::string heads = fmt::format(own_columns, "problem", "grid", "nb", "seconds", "GFlop/s",
                                  "peak", "share", "extra MiB", "of A");
  if (with_peer) {
    heads += fmt::format(peer_columns, "peer", "grid", "nb", "GFlop/s", "ratio");
  }
  context.print(heads + "  check");
}

void print_result(cli::Context& context, const Result& result) {
  for (const PeerSetting& setting : result.peers) {
    logger().debug("{}: peer {}, grid {}, nb {}: {:.6f} s, best of {}", result.label(),
                   setting.library->number, to_text(setting.shape), setting.block,
                   setting.score.seconds, setting.score.runs);
  }
  context.print(to_record(result, context.ranks()));
  context.print(to_line(result));
  if (!result.modelled) return;
  context.print(fmt::format("  modelled: {}; {:.1f}% of peak", cli::to_text(*result.modelled),
                            100 * result.modelled_share));
  if (!result.comparison) return;
  for (const std::string& line : result.comparison->to_lines())
    context.print("  modelled: " + line);
}

void print_summaries(cli::Context& context, std::span<const Result> results) {
  for (const bool is_panel : {false, true}) {
    for (const Routine routine : {Routine::lu, Routine::cholesky, Routine::qr}) {
      print_modelled_summary(context, results, routine, is_panel);
    }
  }
  const auto has_peer = [](const Result& result) { return !result.peers.empty(); };
  if (std::count_if(results.begin(), results.end(), has_peer) < 2) return;
  std::vector<std::string> ops;
  const auto among_ops = [&](const std::string& op) {
    return std::find(ops.begin(), ops.end(), op) != ops.end();
  };
  for (const Result& result : results) {
    if (!among_ops(result.problem.op())) ops.push_back(result.problem.op());
  }
  context.print("");
  for (const std::string& op : ops) print_summary(context, results, {op});

  const std::vector<std::string> factorizations{"lu", "cholesky", "qr"};
  if (ops.size() > factorizations.size() &&
      std::all_of(factorizations.begin(), factorizations.end(), among_ops)) {
    print_summary(context, results, factorizations);
  }
  if (ops.size() > 1) print_summary(context, results, ops);
}

}  // namespace meshla::bench

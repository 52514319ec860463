#pragma once

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "apps/service/catalog.hpp"
#include "apps/service/job_queue.hpp"

namespace meshla::service {

/// Counts what the service does, for Prometheus. Any thread may call it.
class Metrics {
 public:
  /// `route` is one of a few fixed words, never a client's text.
  void count_request(std::string_view route, HttpCode code, double seconds) {
    const std::scoped_lock lock(mutex_);
    Route& counts = routes_[route];
    ++counts.by_code[code];
    ++counts.by_time[std::lower_bound(bounds.begin(), bounds.end(), seconds) - bounds.begin()];
    counts.seconds += seconds;
  }

  void count_batch(Index solves) {
    solves_ += solves;
    ++batches_;
  }

  std::string to_text(const Catalog& catalog, const JobQueue& queue, const Limits& limits) const {
    std::string text;
    const auto head = [&](std::string_view name, std::string_view type, std::string_view help) {
      text += fmt::format("# HELP meshla_{0} {2}\n# TYPE meshla_{0} {1}\n", name, type, help);
    };
    const auto single = [&](std::string_view name, Index value, std::string_view help) {
      head(name, name.ends_with("_total") ? "counter" : "gauge", help);
      text += fmt::format("meshla_{} {}\n", name, value);
    };
    single("matrices", catalog.size(), "Matrices held.");
    single("memory_bytes", catalog.bytes_held(), "Memory of the matrices, on all ranks.");
    single("memory_limit_bytes", limits.memory, "The limit on that memory.");
    single("queue_length", queue.length(), "Requests being received, waiting or running.");
    single("queue_limit", limits.queue, "The limit on those requests.");
    single("jobs_waiting", queue.jobs_waiting(), "Those that wait for the ranks.");
    single("solves_total", solves_, "Solve requests given to the ranks.");
    single("solve_batches_total", batches_, "The batches that they came in.");

    const std::scoped_lock lock(mutex_);
    head("requests_total", "counter", "Requests answered.");
    for (const auto& route : routes_) {
      for (const auto& code : route.second.by_code) {
        text += fmt::format("meshla_requests_total{{route=\"{}\",code=\"{}\"}} {}\n", route.first,
                            static_cast<int>(code.first), code.second);
      }
    }
    head("request_seconds", "histogram", "Time from a request's head to its answer.");
    for (const auto& route : routes_) text += histogram(route.first, route.second);
    return text;
  }

 private:
  static constexpr std::array bounds{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0};

  struct Route {
    std::map<HttpCode, Index> by_code;
    std::array<Index, bounds.size() + 1> by_time{};
    double seconds = 0;
  };

  static std::string histogram(std::string_view name, const Route& route) {
    std::string text;
    Index count = 0;
    for (std::size_t k = 0; k < route.by_time.size(); ++k) {
      count += route.by_time[k];
      text += fmt::format("meshla_request_seconds_bucket{{route=\"{}\",le=\"{}\"}} {}\n", name,
                          k < bounds.size() ? fmt::to_string(bounds[k]) : "+Inf", count);
    }
    return text + fmt::format(
                      "meshla_request_seconds_sum{{route=\"{0}\"}} {1}\n"
                      "meshla_request_seconds_count{{route=\"{0}\"}} {2}\n",
                      name, route.seconds, count);
  }

  mutable std::mutex mutex_;
  std::map<std::string_view, Route> routes_;
  std::atomic<Index> solves_ = 0;
  std::atomic<Index> batches_ = 0;
};

}  // namespace meshla::service

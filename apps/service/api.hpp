#pragma once

#include "apps/service/http_server.hpp"
#include "apps/service/metrics.hpp"

namespace meshla::service {

/// The requests of docs/service.md. It answers what it can on the client's own thread, and makes
/// jobs of the rest.
class Api : public HttpHandler {
 public:
  struct Parts {
    const Limits& limits;
    const Catalog& catalog;
    JobQueue& queue;
    Metrics& metrics;
  };

  /// Every request must show `token`, unless that is empty. `facts` go into /health.
  Api(const Parts& parts, std::string token, cli::Record facts)
      : limits_(parts.limits),
        catalog_(parts.catalog),
        queue_(parts.queue),
        metrics_(parts.metrics),
        token_(std::move(token)),
        facts_(std::move(facts)) {}

  HttpResponse answer(const HttpRequest& request) override;
  HttpResponse refuse(HttpCode code, const std::string& message) override;

 private:
  struct Route;

  static std::span<const Route> routes();
  HttpResponse dispatch(const HttpRequest& request, std::string_view& label);
  bool is_authorized(const HttpRequest& request) const;

  HttpResponse health(const HttpRequest& request, const std::string& name);
  HttpResponse metrics(const HttpRequest& request, const std::string& name);
  HttpResponse list(const HttpRequest& request, const std::string& name);
  HttpResponse describe(const HttpRequest& request, const std::string& name);
  HttpResponse load(const HttpRequest& request, const std::string& name);
  HttpResponse solve(const HttpRequest& request, const std::string& name);
  HttpResponse drop(const HttpRequest& request, const std::string& name);

  Outcome submit(Job job, const HttpRequest& request);
  std::optional<Outcome> receive(Job job, const HttpRequest& request);
  void require_room_by_header(const Job& job, std::string_view start, double size_bound) const;
  Outcome too_large() const;

  const Limits& limits_;
  const Catalog& catalog_;
  JobQueue& queue_;
  Metrics& metrics_;
  std::string token_;
  cli::Record facts_;
};

}  // namespace meshla::service

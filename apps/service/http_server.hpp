#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/service/body.hpp"
#include "apps/service/http_code.hpp"

namespace meshla::service {

using Pairs = std::vector<std::pair<std::string, std::string>>;

enum class BodyEnd { complete, broken, timed_out };

struct HttpRequest {
  std::string method;
  std::string path;
  Pairs query;
  std::string authorization;
  bool is_multipart = false;
  /// Of the body as `read_body` gives it, if that is known.
  std::optional<Index> length{};
  /// For PUT and POST. Passes on the body in pieces, for as long as the receiver returns true.
  std::function<BodyEnd(const std::function<bool(std::string_view)>& receiver)> read_body{};
};

struct HttpResponse {
  HttpCode code = HttpCode::ok;
  std::string content_type{};
  Spool body{};
  Pairs headers{};
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  /// Called on many threads at once.
  virtual HttpResponse answer(const HttpRequest& request) = 0;
  /// For a request that does not get that far.
  virtual HttpResponse refuse(HttpCode code, const std::string& message) = 0;
};

/// Serves a listening socket on threads of its own. There are more of them than there can be
/// requests in the queue, and connections without a request give way to new ones.
class HttpServer {
 public:
  HttpServer(const Descriptor& listener, const Limits& limits, HttpHandler& handler);
  /// Lets the requests in progress finish.
  ~HttpServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace meshla::service

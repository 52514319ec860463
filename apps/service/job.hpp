#pragma once

#include <future>
#include <optional>
#include <string>

#include "apps/cli/solve_plan.hpp"
#include "apps/service/body.hpp"
#include "apps/service/http_code.hpp"

namespace meshla::service {

/// How a request ended.
struct Outcome {
  HttpCode code = HttpCode::ok;
  cli::Record record{};
  std::optional<Spool> solution{};
};

inline Outcome failure(HttpCode code, const std::string& message) {
  return {code, cli::Record().add("status", "error").add("message", message)};
}

inline Outcome failure(const Error& error) {
  const Error::Kind kind = error.kind();
  return failure(kind == Error::Kind::input       ? HttpCode::bad_request
                 : kind == Error::Kind::numerical ? HttpCode::unprocessable
                                                  : HttpCode::insufficient_storage,
                 error.what());
}

inline Outcome no_such_matrix(const std::string& name) {
  return failure(HttpCode::not_found, fmt::format("there is no matrix named '{}'", name));
}

enum class Task { load, solve, drop };

/// A request that needs all the ranks. Only on rank 0 does it have a body, and someone who waits.
struct Job {
  Task task = Task::load;
  std::string name{};
  cli::SolveSettings settings{};
  Body body{};
  std::promise<Outcome> promise{};

  void finish(Outcome outcome) {
    body = Body();  // Frees a client that is still sending.
    promise.set_value(std::move(outcome));
  }
};

}  // namespace meshla::service

#include "apps/service/api.hpp"

#include "dist/io/read.hpp"
#include "src/formats/text.hpp"
#include "src/log.hpp"

namespace meshla::service {
namespace {

/// Enough of a file for its header, unless that has very long comments.
constexpr std::size_t header_bytes = 16 << 10;

HttpResponse respond(Outcome outcome) {
  std::string json = outcome.record.to_json();
  if (!outcome.solution) {
    return {outcome.code, "application/json", Spool(json + '\n'),
            outcome.code == HttpCode::too_many_requests ? Pairs{{"Retry-After", "1"}} : Pairs()};
  }
  return {outcome.code,
          "application/octet-stream",
          std::move(*outcome.solution),
          {{"Meshla-Report", std::move(json)}}};
}

HttpResponse with_header(HttpResponse response, std::string name, std::string value) {
  response.headers.emplace_back(std::move(name), std::move(value));
  return response;
}

/// The shape of a path, such as "/matrices/NAME/solve", and the name in it.
std::pair<std::string, std::string> split_path(std::string_view path) {
  constexpr std::string_view prefix = "/matrices/";
  constexpr std::string_view suffix = "/solve";
  if (!path.starts_with(prefix)) return {std::string(path), ""};
  path.remove_prefix(prefix.size());
  if (!path.ends_with(suffix)) return {"/matrices/NAME", std::string(path)};
  path.remove_suffix(suffix.size());
  return {"/matrices/NAME/solve", std::string(path)};
}

void require_plain(const std::string& name) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-';
  };
  require(!name.empty() && name.size() <= Limits::name_length && name.front() != '-' &&
              std::all_of(name.begin(), name.end(), plain),
          "{} is not a name: use 1 to {} letters, digits, _ and -, with no - in front",
          formats::excerpt(name), Limits::name_length);
}

// Its time does not tell how much of a guess was right.
bool equals_secret(std::string_view guess, std::string_view secret) {
  unsigned difference = guess.size() == secret.size() ? 0 : 1;
  for (std::size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

struct Api::Route {
  std::string_view method;
  std::string_view shape;
  std::string_view label;
  HttpResponse (Api::*serve)(const HttpRequest&, const std::string& name);
};

std::span<const Api::Route> Api::routes() {
  static constexpr std::array table{
      Route{"POST", "/matrices/NAME/solve", "solve", &Api::solve},
      Route{"PUT", "/matrices/NAME", "load", &Api::load},
      Route{"GET", "/matrices/NAME", "describe", &Api::describe},
      Route{"DELETE", "/matrices/NAME", "drop", &Api::drop},
      Route{"GET", "/matrices", "list", &Api::list},
      Route{"GET", "/health", "health", &Api::health},
      Route{"GET", "/metrics", "metrics", &Api::metrics},
  };
  return table;
}

HttpResponse Api::answer(const HttpRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  std::string_view label = "other";
  HttpResponse response;
  try {
    response = dispatch(request, label);
  } catch (const Error& error) {
    response = respond(failure(error));
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  metrics_.count_request(label, response.code, took.count());
  logger().info("{} {:?}: {} after {:.3g} s", request.method, request.path,
                static_cast<int>(response.code), took.count());
  return response;
}

HttpResponse Api::refuse(HttpCode code, const std::string& message) {
  return respond(failure(code, message));
}

HttpResponse Api::dispatch(const HttpRequest& request, std::string_view& label) {
  if (!is_authorized(request)) {
    return with_header(
        refuse(HttpCode::unauthorized, "send the service's token, as Authorization: Bearer TOKEN"),
        "WWW-Authenticate", "Bearer");
  }
  const auto [shape, name] = split_path(request.path);
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  std::vector<std::string_view> allowed;
  for (const Route& route : routes()) {
    if (route.shape != shape) continue;
    allowed.push_back(route.method);
    if (route.method != method) continue;
    label = route.label;
    if (shape != request.path) require_plain(name);
    return (this->*route.serve)(request, name);
  }
  if (allowed.empty()) {
    return refuse(HttpCode::not_found,
                  fmt::format("{} is none of /matrices, /matrices/NAME, /matrices/NAME/solve, "
                              "/health and /metrics",
                              formats::excerpt(request.path)));
  }
  const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
  return with_header(
      refuse(HttpCode::method_not_allowed, fmt::format("{} takes only {}", shape, methods)),
      "Allow", methods);
}

bool Api::is_authorized(const HttpRequest& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view given = request.authorization;
  return token_.empty() || (formats::lowercase(given.substr(0, scheme.size())) == scheme &&
                            equals_secret(given.substr(scheme.size()), token_));
}

HttpResponse Api::health(const HttpRequest& /*request*/, const std::string& /*name*/) {
  cli::Record record;
  record.add("status", "ok")
      .add("stopping", queue_.is_closed())
      .add("matrices", catalog_.size())
      .add("queue", queue_.length());
  for (const auto& fact : facts_.fields()) record.add(fact.first, fact.second);
  return respond({HttpCode::ok, record});
}

HttpResponse Api::metrics(const HttpRequest& /*request*/, const std::string& /*name*/) {
  return {HttpCode::ok, "text/plain; version=0.0.4",
          Spool(metrics_.to_text(catalog_, queue_, limits_))};
}

HttpResponse Api::list(const HttpRequest& /*request*/, const std::string& /*name*/) {
  return respond({HttpCode::ok, cli::Record()
                                    .add("status", "ok")
                                    .add("bytes", catalog_.bytes_held())
                                    .add("matrices", catalog_.describe_all())});
}

HttpResponse Api::describe(const HttpRequest& /*request*/, const std::string& name) {
  const std::optional<cli::Record> description = catalog_.describe(name);
  return respond(description ? Outcome{HttpCode::ok, *description} : no_such_matrix(name));
}

HttpResponse Api::load(const HttpRequest& request, const std::string& name) {
  Job job{Task::load, name};
  cli::parse_pairs(request.query, [&](cli::Flags& flags) { job.settings.declare(flags); });
  return respond(submit(std::move(job), request));
}

HttpResponse Api::solve(const HttpRequest& request, const std::string& name) {
  require(request.query.empty(), "a solve takes no options: give them in the PUT of its matrix");
  return respond(submit({Task::solve, name}, request));
}

HttpResponse Api::drop(const HttpRequest& request, const std::string& name) {
  return respond(submit({Task::drop, name}, request));
}

Outcome Api::too_large() const {
  return failure(HttpCode::content_too_large,
                 fmt::format("the body is larger than the limit of {}, which --max-body sets",
                             machine::describe_bytes(static_cast<double>(limits_.body))));
}

// All that can be refused without the body is refused before it is read.
Outcome Api::submit(Job job, const HttpRequest& request) {
  if (request.length > limits_.body) return too_large();
  if (job.task != Task::load && !queue_.is_loading(job.name) && !catalog_.contains(job.name)) {
    return no_such_matrix(job.name);
  }
  if (request.is_multipart) {
    return failure(HttpCode::unsupported_media_type,
                   "send the file itself as the body, not a form: with curl, --data-binary @FILE");
  }
  require(job.task == Task::drop || request.length != 0,
          "the body is empty: send the bytes of a .mtx, .mtx.gz or .npy file");
  const std::optional<JobQueue::Place> place = queue_.admit(job);
  if (!place && queue_.is_closed())
    return failure(HttpCode::unavailable, "the service is stopping");
  if (!place) {
    return failure(HttpCode::too_many_requests,
                   fmt::format("the queue is at its limit of {}, which --max-queue sets; try again",
                               limits_.queue));
  }

  std::future<Outcome> outcome = job.promise.get_future();
  if (job.task == Task::drop) {
    queue_.push(std::move(job));
  } else if (std::optional<Outcome> refusal = receive(std::move(job), request)) {
    outcome.wait();  // Keeps the place for as long as the job is in the queue.
    return std::move(*refusal);
  }
  return outcome.get();
}

// Queues the job with its body. Returns an outcome if it is the client's sending that failed.
std::optional<Outcome> Api::receive(Job job, const HttpRequest& request) {
  const auto size_bound = static_cast<double>(request.length.value_or(limits_.body));
  bool wants_header = job.task == Task::load;
  Intake intake(limits_, size_bound, [&](Body body) {
    job.body = std::move(body);
    queue_.push(std::move(job));
  });
  std::string start;
  Index received = 0;
  bool wanted = true;
  const BodyEnd end = request.read_body([&](std::string_view bytes) {
    received += std::ssize(bytes);
    if (received > limits_.body) return false;
    if (wants_header) {
      start += bytes;
      wants_header = start.size() < header_bytes && received != request.length;
      if (!wants_header) require_room_by_header(job, start, size_bound);
    }
    return wanted = intake.add(bytes);
  });

  if (received > limits_.body) return too_large();
  if (end == BodyEnd::timed_out || intake.was_too_slow()) {
    return failure(HttpCode::request_timeout,
                   fmt::format("the body stalled for {} s, or came too slowly", limits_.timeout));
  }
  if (end == BodyEnd::complete) {
    intake.finish();
  } else if (wanted) {
    return failure(HttpCode::bad_request, "the body is cut short, or its encoding is damaged");
  }
  return std::nullopt;
}

// So that a matrix too large is refused at once, and not after its upload and its wait.
void Api::require_room_by_header(const Job& job, std::string_view start, double size_bound) const {
  const auto source = [&](std::span<char> to) {
    const std::size_t count = start.copy(to.data(), to.size());
    require(count > 0, "the header goes on");
    start.remove_prefix(count);
    return count;
  };
  formats::Header header;
  try {
    header = formats::Reader::open(formats::InputStream(source, size_bound))->header();
  } catch (const Error&) {
    return;  // The ranks, which see the whole file, will say what is wrong with it.
  }
  const cli::Plan plan = cli::make_plan(io::describe(header), job.settings);
  catalog_.require_room_for_matrix(job.name, plan.bytes());
}

}  // namespace meshla::service

#include "apps/service/http_server.hpp"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "apps/service/connection.hpp"
#include "src/formats/text.hpp"

namespace meshla::service {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t spare_threads = 128;
/// Of the request line with the headers, and between two pieces of a body.
constexpr std::size_t longest_head = 64 << 10;
/// The time that a new connection has for its request, however many others are waiting.
constexpr std::chrono::milliseconds grace{250};

/// One request on a connection, as httplib's callbacks see it.
struct Exchange {
  Connection& connection;
  bool well_formed = false;
  bool expects_continue = false;
  /// Set while the rest of a body would be taken for the next request.
  bool must_close = true;
};

// httplib passes its handlers nothing of ours, but calls them on the connection's thread.
thread_local Exchange* current_exchange = nullptr;

/// httplib's server without its sockets: it parses requests and writes responses.
class Protocol : public httplib::Server {
 public:
  Protocol(const Descriptor& listener, HttpHandler& handler) : handler_(handler) {
    svr_sock_ = listener.get();  // Without one, it thinks it is shutting down.
    // Its other handlers would first read the body into memory, and refuse a long one that has
    // curl's default content type.
    const auto with_body = [this](const httplib::Request& request, httplib::Response& response,
                                  const httplib::ContentReader& reader) {
      serve(request, response, &reader);
    };
    Put("[\\s\\S]*", with_body);
    Post("[\\s\\S]*", with_body);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "PUT" || request.method == "POST") return HandlerResponse::Unhandled;
      serve(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    set_error_handler(
        HandlerWithResponse([this](const httplib::Request&, httplib::Response& response) {
          if (response.content_provider_) return HandlerResponse::Unhandled;
          fill(response, handler_.refuse(static_cast<HttpCode>(response.status),
                                         "the request is not valid HTTP, or its head is too long"));
          return HandlerResponse::Handled;
        }));
    set_post_routing_handler([](const httplib::Request&, httplib::Response& response) {
      response.headers.erase("Keep-Alive");
      if (current_exchange->must_close && !response.has_header("Connection")) {
        response.set_header("Connection", "close");
      }
    });
  }

  /// Returns whether the connection can take another request.
  bool exchange(Connection& connection, const std::function<void()>& on_head) {
    Exchange exchange{connection};
    current_exchange = &exchange;
    connection.allow(longest_head);
    bool closed = false;
    const bool answered = process(*this, connection, closed, [&](httplib::Request& request) {
      on_head();
      prepare(request);
    });
    return connection.flush() && answered && !closed && !exchange.must_close;
  }

 private:
  // Version 0.17 added the addresses.
  template <class Self>
  static bool process(Self& self, Connection& connection, bool& closed,
                      const std::function<void(httplib::Request&)>& setup) {
    if constexpr (requires { self.process_request(connection, false, closed, setup); }) {
      return self.process_request(connection, false, closed, setup);
    } else {
      return self.process_request(connection, "", 0, "", 0, false, closed, setup);
    }
  }

  static bool is_chunked(const httplib::Request& request) {
    return request.has_header("Transfer-Encoding");
  }

  static std::optional<Index> declared_length(const httplib::Request& request) {
    const std::string text = request.get_header_value("Content-Length");
    if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos) return {};
    return formats::parse_extent(text).value_or(std::numeric_limits<Index>::max());
  }

  static void prepare(httplib::Request& request) {
    Exchange& exchange = *current_exchange;
    // "100 Continue" waits until the body is wanted, so that a refusal costs the client nothing.
    exchange.expects_continue =
        formats::lowercase(request.get_header_value("Expect")) == "100-continue";
    request.headers.erase("Expect");
    request.ranges.clear();
    // httplib would otherwise read such a body until the client hangs up.
    if (!is_chunked(request) && !request.has_header("Content-Length")) {
      request.set_header("Content-Length", "0");
    }
    exchange.well_formed =
        is_chunked(request)
            ? formats::lowercase(request.get_header_value("Transfer-Encoding")) == "chunked"
            : request.get_header_value_count("Content-Length") == 1 && declared_length(request);
    exchange.must_close =
        !exchange.well_formed || is_chunked(request) || declared_length(request) != 0;
  }

  static BodyEnd read_body(const httplib::ContentReader& reader,
                           const std::function<bool(std::string_view)>& receiver) {
    Exchange& exchange = *current_exchange;
    Connection& connection = exchange.connection;
    if (exchange.expects_continue) {
      constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
      connection.write(go_on.data(), go_on.size());
      connection.flush();
    }
    connection.allow(longest_head);
    const bool read = reader([&](const char* bytes, std::size_t size) {
      connection.allow(longest_head);
      return receiver({bytes, size});
    });
    // httplib takes some chunked bodies that are cut short for complete.
    exchange.must_close = !read || connection.has_ended();
    if (!exchange.must_close) return BodyEnd::complete;
    return connection.has_timed_out() ? BodyEnd::timed_out : BodyEnd::broken;
  }

  void serve(const httplib::Request& request, httplib::Response& response,
             const httplib::ContentReader* reader) {
    if (!current_exchange->well_formed) {
      return fill(response, handler_.refuse(HttpCode::bad_request,
                                            "a body needs one Content-Length, or to be chunked"));
    }
    HttpRequest ours{request.method, request.path,
                     Pairs(request.params.begin(), request.params.end()),
                     request.get_header_value("Authorization"), request.is_multipart_form_data()};
    if (!is_chunked(request) && !request.has_header("Content-Encoding")) {
      ours.length = declared_length(request);
    }
    if (reader != nullptr) {
      ours.read_body = [reader](const auto& receiver) { return read_body(*reader, receiver); };
    }
    try {
      fill(response, handler_.answer(ours));
    } catch (const std::exception& error) {
      fill(response, handler_.refuse(HttpCode::internal_error, error.what()));
    }
  }

  static void fill(httplib::Response& response, HttpResponse ours) {
    // A stranger who never reads the answers must not keep a thread.
    if (ours.code == HttpCode::unauthorized) current_exchange->must_close = true;
    response.status = static_cast<int>(ours.code);
    for (const auto& header : ours.headers) response.set_header(header.first, header.second);
    const auto body = std::make_shared<Spool>(std::move(ours.body));
    response.set_content_provider(body->size(), ours.content_type,
                                  [body](std::size_t, std::size_t, httplib::DataSink& sink) {
                                    std::array<char, 64 << 10> piece;
                                    try {
                                      return sink.write(piece.data(), body->read(piece));
                                    } catch (const Error&) {
                                      return false;
                                    }
                                  });
  }

  HttpHandler& handler_;
};

}  // namespace

class HttpServer::State {
 public:
  State(const Descriptor& listener, const Limits& limits, HttpHandler& handler)
      : listener_(listener),
        timeout_(limits.patience()),
        capacity_(static_cast<std::size_t>(limits.queue) + spare_threads),
        protocol_(listener, handler),
        pool_(capacity_),
        acceptor_([this] { accept_until_stopped(); }) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
      for (const Client& client : clients_) {
        if (client.idle_since) client.connection.interrupt();
      }
    }
    ::shutdown(listener_.get(), SHUT_RD);
    acceptor_.join();
    pool_.shutdown();
  }

 private:
  struct Client {
    Client(Descriptor socket, std::chrono::seconds timeout)
        : connection(std::move(socket), timeout) {}

    Connection connection;
    /// Set unless a request's whole head has come and its response is not yet sent.
    std::optional<Clock::time_point> idle_since = Clock::now();
  };

  void accept_until_stopped() {
    for (;;) {
      Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      const bool out_of_files = !socket && (errno == EMFILE || errno == ENFILE);
      std::unique_lock lock(mutex_);
      if (out_of_files) make_room(lock);
      while (socket && !stopping_ && clients_.size() >= capacity_) make_room(lock);
      if (stopping_) return;
      if (!socket) continue;
      const auto client = clients_.emplace(clients_.end(), std::move(socket), timeout_);
      pool_.enqueue([this, client] {
        converse(*client);
        const std::scoped_lock leaving(mutex_);
        clients_.erase(client);
        client_left_.notify_one();
      });
    }
  }

  // Shows out the client that has been idle the longest, and waits a little for any to leave.
  void make_room(std::unique_lock<std::mutex>& lock) {
    const Client* longest = nullptr;
    Clock::time_point since = Clock::now() - grace;
    for (const Client& client : clients_) {
      if (!client.idle_since || *client.idle_since > since) continue;
      longest = &client;
      since = *client.idle_since;
    }
    if (longest != nullptr) longest->connection.interrupt();
    client_left_.wait_for(lock, grace / 5);
  }

  void converse(Client& client) {
    const auto set_busy = [&] {
      const std::scoped_lock lock(mutex_);
      client.idle_since.reset();
    };
    for (bool again = true; again && client.connection.await_request();) {
      again = protocol_.exchange(client.connection, set_busy);
      const std::scoped_lock lock(mutex_);
      if (stopping_) return;
      client.idle_since = Clock::now();
    }
    client.connection.discard_input();
  }

  const Descriptor& listener_;
  std::chrono::seconds timeout_;
  std::size_t capacity_;
  Protocol protocol_;
  std::mutex mutex_;
  std::condition_variable client_left_;
  std::list<Client> clients_;
  bool stopping_ = false;
  httplib::ThreadPool pool_;
  std::thread acceptor_;
};

HttpServer::HttpServer(const Descriptor& listener, const Limits& limits, HttpHandler& handler)
    : state_(std::make_unique<State>(listener, limits, handler)) {}

HttpServer::~HttpServer() = default;

}  // namespace meshla::service

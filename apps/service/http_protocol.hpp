#pragma once

#include "apps/service/connection.hpp"
#include "apps/service/http_server.hpp"
#include "src/formats/text.hpp"

namespace meshla::service {

/// Of the request line with the headers, and between two pieces of a body.
inline constexpr std::size_t longest_head = 64 << 10;

/// One request and its response on a connection, as httplib's callbacks see it.
struct Turn {
  Connection& connection;
  bool well_formed = false;
  bool expects_continue = false;
  /// Set while the rest of a body would be taken for the next request.
  bool must_close = true;
};

// httplib passes its handlers nothing of ours, but calls them on the connection's thread.
inline thread_local Turn* current_turn = nullptr;

/// httplib's server without its sockets: it parses requests and writes responses.
class HttpProtocol : public httplib::Server {
 public:
  HttpProtocol(const Descriptor& listener, HttpHandler& handler) : handler_(handler) {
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
      if (current_turn->must_close && !response.has_header("Connection")) {
        response.set_header("Connection", "close");
      }
    });
  }

  /// Returns whether the connection can take another request.
  bool take_turn(Connection& connection, const std::function<void()>& on_head) {
    Turn turn{connection};
    current_turn = &turn;
    connection.allow(longest_head);
    bool closed = false;
    const bool answered = process(*this, connection, closed, [&](httplib::Request& request) {
      on_head();
      prepare(request);
    });
    return connection.flush() && answered && !closed && !turn.must_close;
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
    Turn& turn = *current_turn;
    // "100 Continue" waits until the body is wanted, so that a refusal costs the client nothing.
    turn.expects_continue =
        formats::lowercase(request.get_header_value("Expect")) == "100-continue";
    request.headers.erase("Expect");
    request.ranges.clear();
    // httplib would otherwise read such a body until the client hangs up.
    if (!is_chunked(request) && !request.has_header("Content-Length")) {
      request.set_header("Content-Length", "0");
    }
    turn.well_formed =
        is_chunked(request)
            ? formats::lowercase(request.get_header_value("Transfer-Encoding")) == "chunked"
            : request.get_header_value_count("Content-Length") == 1 && declared_length(request);
    turn.must_close = !turn.well_formed || is_chunked(request) || declared_length(request) != 0;
  }

  static BodyEnd read_body(const httplib::ContentReader& reader,
                           const std::function<bool(std::string_view)>& receiver) {
    Turn& turn = *current_turn;
    Connection& connection = turn.connection;
    if (turn.expects_continue) {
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
    turn.must_close = !read || connection.has_ended();
    if (!turn.must_close) return BodyEnd::complete;
    return connection.has_timed_out() ? BodyEnd::timed_out : BodyEnd::broken;
  }

  void serve(const httplib::Request& request, httplib::Response& response,
             const httplib::ContentReader* reader) {
    if (!current_turn->well_formed) {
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
    if (ours.code == HttpCode::unauthorized) current_turn->must_close = true;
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

}  // namespace meshla::service

#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/un.h>

#include <cstring>
#include <string>
#include <vector>

#include "apps/service/descriptor.hpp"

// An HTTP client that shares no code with the server's, and that can misbehave.
namespace meshla::test {

struct Reply {
  /// 0 if the server hung up instead.
  int code = 0;
  std::string head;
  std::string body;

  std::string header(const std::string& name) const {
    const std::size_t at = head.find("\r\n" + name + ": ");
    if (at == std::string::npos) return "";
    const std::size_t begin = at + name.size() + 4;
    return head.substr(begin, head.find('\r', begin) - begin);
  }
};

class Client {
 public:
  /// The path of a Unix socket, or "127.0.0.1:PORT".
  explicit Client(const std::string& address) {
    if (address.starts_with("127.0.0.1:")) {
      const auto port = static_cast<std::uint16_t>(std::stoi(address.substr(10)));
      connect_to(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}});
    } else {
      sockaddr_un path{AF_UNIX, {}};
      address.copy(path.sun_path, sizeof path.sun_path - 1);
      connect_to(AF_UNIX, path);
    }
  }

  /// `line` is such as "GET /health", and each of `headers` ends in CRLF.
  static std::string head(std::string_view line, std::size_t length,
                          std::string_view headers = "") {
    return fmt::format("{} HTTP/1.1\r\nHost: meshla\r\nContent-Length: {}\r\n{}\r\n", line, length,
                       headers);
  }

  bool send(std::string_view bytes) const { return service::send_all(socket_, bytes); }

  Reply receive() {
    while (unread_.find("\r\n\r\n") == std::string::npos) {
      if (!fill()) return {};
    }
    Reply reply{std::stoi(unread_.substr(9, 3)), take(unread_.find("\r\n\r\n") + 4), ""};
    const std::size_t length = std::stoul("0" + reply.header("Content-Length"));
    while (unread_.size() < length) {
      if (!fill()) return {};
    }
    reply.body = take(length);
    return reply;
  }

  Reply request(std::string_view line, std::string_view body = "", std::string_view headers = "") {
    send(head(line, body.size(), headers).append(body));
    return receive();
  }

 private:
  template <class Address>
  void connect_to(int family, const Address& address) {
    socket_ = service::Descriptor(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval limit{60, 0};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    service::check(
        ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        Error::Kind::input, "connect");
  }

  bool fill() {
    const ssize_t count = service::uninterrupted(
        [&] { return ::recv(socket_.get(), buffer_.data(), buffer_.size(), 0); });
    if (count > 0) unread_.append(buffer_.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  std::string take(std::size_t count) {
    std::string bytes = unread_.substr(0, count);
    unread_.erase(0, count);
    return bytes;
  }

  service::Descriptor socket_;
  std::vector<char> buffer_ = std::vector<char>(64 << 10);
  std::string unread_;
};

/// A .npy file of doubles, or with "<c16" of pairs of them, column by column.
inline std::string to_npy(const std::vector<double>& values, std::string_view shape,
                          std::string_view type = "<f8") {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': True, 'shape': ({}), }}", type, shape);
  return fmt::format("\x93NUMPY{:c}{:c}{:c}{:c}{:<117}\n", 1, 0, 118, 0, header)
      .append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
}

/// Nothing if it is not a .npy file.
inline std::vector<double> from_npy(const std::string& file) {
  if (!file.starts_with("\x93NUMPY")) return {};
  const std::size_t start = 10 + static_cast<unsigned char>(file.at(8));
  std::vector<double> values((file.size() - start) / sizeof(double));
  std::memcpy(values.data(), file.data() + start, values.size() * sizeof(double));
  return values;
}

}  // namespace meshla::test

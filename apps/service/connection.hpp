#pragma once

#include <httplib.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <string>

#include "apps/service/descriptor.hpp"

namespace meshla::service {

/// A client's socket, in place of httplib's own stream, which sets no bound on a line, polls while
/// it is idle, and makes a system call for each 4 KiB.
class Connection : public httplib::Stream {
 public:
  Connection(Descriptor socket, std::chrono::seconds timeout)
      : socket_(std::move(socket)), timeout_(timeout) {
    const timeval limit{timeout.count(), 0};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  }

  /// Sleeps, for any time, until the next request starts. False if the client has left.
  bool await_request() {
    pollfd watch{socket_.get(), POLLIN, 0};
    return !unread_.empty() || (uninterrupted([&] { return ::poll(&watch, 1, -1); }) > 0 && fill());
  }

  /// Reading fails after this many more bytes.
  void allow(std::size_t bytes) { allowed_ = bytes; }
  bool has_ended() const { return ended_; }
  bool has_timed_out() const { return timed_out_; }

  bool flush() {
    const bool sent = send_all(socket_, unsent_);
    unsent_.clear();
    return sent;
  }

  /// To close with unread bytes would fail a client that is still sending, before it has read why.
  void discard_input() {
    ::shutdown(socket_.get(), SHUT_WR);
    const auto deadline = std::chrono::steady_clock::now() + timeout_;
    while (!ended_ && std::chrono::steady_clock::now() < deadline) fill();
  }

  /// Ends the input, from any thread.
  void interrupt() const { ::shutdown(socket_.get(), SHUT_RD); }

  ssize_t read(char* to, std::size_t size) override {
    if (allowed_ == 0 || (unread_.empty() && !fill())) return -1;
    const std::size_t count = unread_.copy(to, std::min(size, allowed_));
    unread_.remove_prefix(count);
    allowed_ -= count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* from, std::size_t size) override {
    unsent_.append(from, size);
    return unsent_.size() < buffer_size || flush() ? static_cast<ssize_t>(size) : -1;
  }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  /// httplib only asks in order to refuse a number that is too large for select().
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  static constexpr std::size_t buffer_size = 64 << 10;

  bool fill() {
    if (ended_) return false;
    const ssize_t count =
        uninterrupted([&] { return ::recv(socket_.get(), buffer_.data(), buffer_.size(), 0); });
    ended_ = count <= 0;
    timed_out_ = count < 0 && errno == EAGAIN;
    unread_ = {buffer_.data(), ended_ ? 0 : static_cast<std::size_t>(count)};
    return !ended_;
  }

  Descriptor socket_;
  std::chrono::seconds timeout_;
  std::array<char, buffer_size> buffer_;
  std::string_view unread_;
  std::string unsent_;
  std::size_t allowed_ = 0;
  bool ended_ = false;
  bool timed_out_ = false;
};

}  // namespace meshla::service

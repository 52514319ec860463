#include "apps/service/http_server.hpp"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "apps/service/http_protocol.hpp"

namespace meshla::service {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t spare_threads = 128;
/// The time that a new connection has for its request, however many others are waiting.
constexpr std::chrono::milliseconds grace{250};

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
      again = protocol_.take_turn(client.connection, set_busy);
      const std::scoped_lock lock(mutex_);
      if (stopping_) return;
      client.idle_since = Clock::now();
    }
    client.connection.discard_input();
  }

  const Descriptor& listener_;
  std::chrono::seconds timeout_;
  std::size_t capacity_;
  HttpProtocol protocol_;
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

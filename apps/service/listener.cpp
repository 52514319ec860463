#include "apps/service/listener.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>

#include "dist/io/naming.hpp"
#include "src/formats/text.hpp"

namespace meshla::service {
namespace {

constexpr mode_t owner_only = S_IRUSR | S_IWUSR;
constexpr const char* in_use = "another service is running on this socket";

void check_input(bool succeeded, std::string_view action) {
  check(succeeded, Error::Kind::input, action);
}

Descriptor open_socket(int family, int flags = 0) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  check(socket.get() >= 0, Error::Kind::resource, "make a socket");
  return socket;
}

/// 0 if there is no such file.
ino_t inode_of(const char* path) {
  struct stat status {};
  return ::lstat(path, &status) == 0 ? status.st_ino : 0;
}

void remove_if_stale(const sockaddr_un& address) {
  struct stat status {};
  if (::lstat(address.sun_path, &status) != 0) return;
  require(S_ISSOCK(status.st_mode), "it exists, and is not a socket");
  const Descriptor probe = open_socket(AF_UNIX, SOCK_NONBLOCK);
  const bool connected =
      ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  require(!connected && errno != EAGAIN, "{}", in_use);
  check_input(errno == ECONNREFUSED, "tell whether it is in use");
  check_input(::unlink(address.sun_path) == 0, "remove the stale socket");
}

int port_of(const Descriptor& socket) {
  sockaddr_in6 address{};  // Has its port where sockaddr_in does.
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace

void Listener::OwnFile::claim(const std::string& path) {
  path_ = path;
  inode_ = inode_of(path.c_str());
}

void Listener::OwnFile::remove() const noexcept {
  if (inode_ != 0 && inode_of(path_.c_str()) == inode_) ::unlink(path_.c_str());
}

// Connecting alone cannot tell a stale socket from one that is about to listen, nor from one that
// is live on another node of a shared file system.
void Listener::lock(const std::string& path) {
  for (struct stat status{}; status.st_ino == 0 || status.st_ino != inode_of(path.c_str());) {
    lock_ = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, owner_only));
    check_input(lock_ && ::fstat(lock_.get(), &status) == 0, "make its lock file");
    // Some file systems have no locks.
    require(::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK, "{}", in_use);
  }
  lock_file_.claim(path);
}

Listener::Listener(const Unix& where) : address_(where.path) {
  io::naming(where.path, [&] {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    require(where.path.size() < sizeof address.sun_path,
            "the path of a socket may have at most {} bytes", sizeof address.sun_path - 1);
    where.path.copy(address.sun_path, where.path.size());
    lock(where.path + ".meshla-lock");
    remove_if_stale(address);

    socket_ = open_socket(AF_UNIX);
    // The file takes this mode as it is made, so it is never open to others.
    check_input(::fchmod(socket_.get(), owner_only) == 0, "make it private");
    check_input(
        ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        "listen");
    socket_file_.claim(where.path);
    check_input(::listen(socket_.get(), SOMAXCONN) == 0, "listen");
  });
}

Listener::Listener(const Tcp& where) {
  io::naming(where.address, [&] {
    const std::size_t colon = where.address.rfind(':');
    const std::string host = where.address.substr(0, colon);
    const std::string port = where.address.substr(colon + 1);
    require(colon != std::string::npos && !host.empty() &&
                formats::parse_extent(port).value_or(65536) < 65536,
            "it is not of the form HOST:PORT, such as 127.0.0.1:8080");
    const bool bracketed = host.front() == '[' && host.back() == ']';
    const std::string node = bracketed ? host.substr(1, host.size() - 2) : host;

    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    const int code = ::getaddrinfo(node.c_str(), port.c_str(), &hints, &found);
    require(code == 0, "cannot find the host: {}", ::gai_strerror(code));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> cleanup(found, ::freeaddrinfo);

    socket_ = open_socket(found->ai_family);
    // Not SO_REUSEPORT, httplib's choice, which would let two services share the port.
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    check_input(::bind(socket_.get(), found->ai_addr, found->ai_addrlen) == 0 &&
                    ::listen(socket_.get(), SOMAXCONN) == 0,
                "listen");
    address_ = fmt::format("{}:{}", host, port_of(socket_));
  });
}

}  // namespace meshla::service

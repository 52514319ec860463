#pragma once

#include <sys/types.h>

#include <string>

#include "apps/service/descriptor.hpp"

namespace meshla::service {

/// A listening socket. An address that is in use is an input error, and is left alone.
class Listener {
 public:
  struct Unix {
    std::string path;
  };
  struct Tcp {
    /// HOST:PORT, where port 0 asks for a free one.
    std::string address;
  };

  /// Only the owner may connect. Replaces the socket of a service that has died.
  explicit Listener(const Unix& where);
  explicit Listener(const Tcp& where);

  const Descriptor& socket() const { return socket_; }
  /// The path, or HOST:PORT with the port in use.
  const std::string& address() const { return address_; }

  /// Happens anyway at the end. A signal handler may call this.
  void remove_files() const noexcept {
    socket_file_.remove();
    lock_file_.remove();
  }

 private:
  /// A file that is ours to remove, unless another has since taken its name.
  class OwnFile {
   public:
    OwnFile() = default;
    OwnFile(const OwnFile&) = delete;
    OwnFile& operator=(const OwnFile&) = delete;
    ~OwnFile() { remove(); }

    void claim(const std::string& path);
    void remove() const noexcept;

   private:
    std::string path_;
    ino_t inode_ = 0;
  };

  void lock(const std::string& path);

  std::string address_;
  // In this order, so that the socket's file goes first and the lock last.
  Descriptor lock_;
  OwnFile lock_file_;
  Descriptor socket_;
  OwnFile socket_file_;
};

}  // namespace meshla::service

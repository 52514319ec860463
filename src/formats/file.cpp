#include "src/formats/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "src/fail.hpp"

namespace meshla::formats {
namespace {

void check(bool succeeded, std::string_view action) {
  if (succeeded) return;
  const int code = errno;
  const bool lacking = code == ENOSPC || code == EDQUOT || code == EFBIG || code == ENOMEM ||
                       code == EMFILE || code == ENFILE || code == EIO;
  fail(lacking ? Error::Kind::resource : Error::Kind::input, "cannot {}: {}", action,
       std::generic_category().message(code));
}

void require_regular(const struct stat& status, std::string_view action) {
  require(S_ISREG(status.st_mode), "cannot {}: it is {}", action,
          S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
}

FileIdentity identity_of(const struct stat& status) {
  return {static_cast<Index>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

FileIdentity identity_of(int descriptor, std::string_view action) {
  struct stat status {};
  check(::fstat(descriptor, &status) == 0, action);
  return identity_of(status);
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR, "write");
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool set_lock(int descriptor, short type, Index position, Index length) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = position;
  range.l_len = length;
  return TEMP_FAILURE_RETRY(::fcntl(descriptor, F_SETLKW, &range)) == 0;
}

}  // namespace

InputFile open_input(const std::string& path) {
  // Opening a pipe could block, and it would not survive having its header read twice.
  struct stat status {};
  check(::stat(path.c_str(), &status) == 0, "read");
  require_regular(status, "read");
  std::FILE* const opened = std::fopen(path.c_str(), "rbe");
  check(opened != nullptr, "read");
  const std::shared_ptr<std::FILE> file(opened, std::fclose);
  const auto read = [file](std::span<char> to) {
    const std::size_t count = std::fread(to.data(), 1, to.size(), file.get());
    check(std::ferror(file.get()) == 0, "read");
    return count;
  };
  const auto seek = [file](Index position) {
    check(::fseeko(file.get(), position, SEEK_SET) == 0, "read");
  };
  return {read, seek, identity_of(::fileno(opened), "read")};
}

OutputFile::OutputFile(const std::string& path) : target_(path) {
  struct stat status {};
  const bool replaces = ::stat(path.c_str(), &status) == 0;
  check(replaces || errno == ENOENT, "write");
  if (replaces) {
    require_regular(status, "write");
    check(::access(path.c_str(), W_OK) == 0, "write");
    target_ = std::filesystem::canonical(target_);  // A symbolic link stays one.
  }
  partial_ = target_.parent_path() / fmt::format(".meshla-{:08x}.partial", std::random_device{}());
  const mode_t mode = replaces ? status.st_mode & ACCESSPERMS : DEFFILEMODE;
  // A file without a name goes with the process, however that ends. NFS and Lustre have none.
  const std::filesystem::path folder = partial_.parent_path() / ".";
  descriptor_ = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    descriptor_ = ::open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  }
  check(descriptor_ >= 0, "write");
  if (replaces) ::fchmod(descriptor_, mode);  // Undoes the umask, where modes exist at all.
}

OutputFile::~OutputFile() {
  ::close(descriptor_);
  if (!partial_.empty()) ::unlink(partial_.c_str());
}

void OutputFile::write(std::string_view bytes) const { write_all(descriptor_, bytes); }

void OutputFile::commit() {
  // Network file systems may report a full disk only here.
  check(::fsync(descriptor_) == 0, "write");
  const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
  check(::access(partial_.c_str(), F_OK) == 0 ||
            ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) == 0,
        "write");
  check(::rename(partial_.c_str(), target_.c_str()) == 0, "write");
  partial_.clear();
}

std::string OutputFile::working_name() const {
  if (::access(partial_.c_str(), F_OK) == 0) return std::filesystem::absolute(partial_);
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor_);
}

FileIdentity OutputFile::identity() const { return identity_of(descriptor_, "write"); }

std::unique_ptr<OutputShare> OutputShare::open(const std::string& name,
                                               const FileIdentity& identity) {
  // On another node, a name in /proc may stand for anything, so look before opening it.
  struct stat status {};
  if (::stat(name.c_str(), &status) != 0 || identity_of(status) != identity) return nullptr;
  const int descriptor = ::open(name.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  auto share = std::make_unique<OutputShare>(descriptor);
  const bool locks = set_lock(descriptor, F_WRLCK, 0, 1) && set_lock(descriptor, F_UNLCK, 0, 1);
  return locks ? std::move(share) : nullptr;
}

OutputShare::~OutputShare() { ::close(descriptor_); }

void OutputShare::write_at(Index position, std::string_view bytes) const {
  if (bytes.empty()) return;
  // Without a lock, an NFS client may write back a whole page, over another client's part of it.
  check(set_lock(descriptor_, F_WRLCK, position, std::ssize(bytes)), "write");
  check(::lseek(descriptor_, position, SEEK_SET) == position, "write");
  write_all(descriptor_, bytes);
  check(set_lock(descriptor_, F_UNLCK, position, std::ssize(bytes)), "write");
}

void OutputShare::flush() const { check(::fsync(descriptor_) == 0, "write"); }

}  // namespace meshla::formats

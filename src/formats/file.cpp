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
  return {read, static_cast<double>(status.st_size)};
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

void OutputFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR, "write");
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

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

}  // namespace meshla::formats

#include "apps/service/body.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <cstdlib>

#include "src/formats/gzip.hpp"

namespace meshla::service {
namespace {

constexpr std::size_t bytes_in_memory = 4 << 20;
/// httplib hands over 4 KiB at a time, which is too little for a system call.
constexpr std::size_t bytes_per_write = 128 << 10;
constexpr double least_bytes_per_second = 1 << 20;

Descriptor make_nameless_file() {
  const char* const folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/meshla-XXXXXX", folder && *folder != '\0' ? folder : "/tmp");
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  check(file.get() >= 0, Error::Kind::resource, "make a temporary file");
  ::unlink(path.c_str());
  return file;
}

}  // namespace

void Spool::append(std::string_view bytes) {
  if (!file_ && size_ + bytes.size() <= bytes_in_memory) {
    front_ += bytes;
  } else {
    if (!file_) file_ = make_nameless_file();
    for (std::size_t done = 0; done < bytes.size();) {
      const auto offset = static_cast<off_t>(size_ - front_.size() + done);
      const ssize_t count = uninterrupted(
          [&] { return ::pwrite(file_.get(), bytes.data() + done, bytes.size() - done, offset); });
      check(count > 0, Error::Kind::resource, "write to a temporary file");
      done += static_cast<std::size_t>(count);
    }
  }
  size_ += bytes.size();
}

std::size_t Spool::read(std::span<char> to) {
  std::size_t count = std::min(to.size(), size_ - position_);
  if (position_ < front_.size()) {
    count = front_.copy(to.data(), count, position_);
  } else if (count > 0) {
    const auto offset = static_cast<off_t>(position_ - front_.size());
    const ssize_t got =
        uninterrupted([&] { return ::pread(file_.get(), to.data(), count, offset); });
    check(got > 0, Error::Kind::resource, "read a temporary file");
    count = static_cast<std::size_t>(got);
  }
  position_ += count;
  return count;
}

formats::InputStream Body::open() {
  const auto source = [this](std::span<char> to) {
    const std::size_t count = spool_.read(to);
    return count > 0 || !live_ ? count : read_live(to);
  };
  return formats::InputStream(source, size_bound_);
}

std::size_t Body::read_live(std::span<char> to) {
  const auto start = std::chrono::steady_clock::now();
  pollfd watch{live_.get(), POLLIN, 0};
  const auto milliseconds = static_cast<int>(std::max(0.0, 1000 * credit_.count()));
  if (uninterrupted([&] { return ::poll(&watch, 1, milliseconds); }) <= 0) {
    *ending_ = Ending::too_slow;
    fail(Error::Kind::input, "the body came too slowly");
  }
  const ssize_t count = uninterrupted([&] { return ::read(live_.get(), to.data(), to.size()); });
  require(count > 0 || *ending_ == Ending::complete, "the body is cut short");
  credit_ += Seconds(static_cast<double>(count) / least_bytes_per_second) -
             (std::chrono::steady_clock::now() - start);
  credit_ = std::min(credit_, patience_);
  return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
}

Intake::Intake(const Limits& limits, double size_bound, std::function<void(Body)> hand_over)
    : spool_limit_(static_cast<std::size_t>(limits.spool)), hand_over_(std::move(hand_over)) {
  body_.size_bound_ = size_bound;
  body_.credit_ = body_.patience_ = limits.patience();
}

bool Intake::add(std::string_view bytes) {
  pending_ += bytes;
  return pending_.size() < bytes_per_write ? !was_too_slow() : flush();
}

void Intake::finish() {
  flush();
  if (live_) {
    *ending_ = Ending::complete;
    live_ = Descriptor();
  } else {
    body_.size_bound_ = static_cast<double>(body_.spool_.size());
    hand_over_(std::move(body_));
  }
}

bool Intake::flush() {
  if (!live_ && body_.spool_.size() == 0)
    body_.gzipped_ = pending_.starts_with(formats::gzip_magic);
  if (!live_ && !try_to_spool()) {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
          Error::Kind::resource, "pass the body on");
    live_ = Descriptor(ends[0]);
    body_.live_ = Descriptor(ends[1]);
    body_.ending_ = ending_ = std::make_shared<std::atomic<Ending>>(Ending::cut_short);
    hand_over_(std::move(body_));
  }
  const bool wanted = !live_ || send_all(live_, pending_);
  pending_.clear();
  return wanted;
}

bool Intake::try_to_spool() {
  if (body_.spool_.size() + pending_.size() > spool_limit_) return false;
  try {
    body_.spool_.append(pending_);
    return true;
  } catch (const Error&) {
    return false;  // A node without disk space can still take the rest as it comes.
  }
}

}  // namespace meshla::service

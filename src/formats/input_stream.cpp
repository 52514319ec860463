#include "src/formats/input_stream.hpp"

#include <cstring>
#include <utility>

#include "src/fail.hpp"
#include "src/formats/file.hpp"
#include "src/formats/gzip.hpp"

namespace meshla::formats {

InputStream::InputStream(ByteSource source, double size)
    : source_(std::move(source)), size_bound_(size) {
  if (peek(gzip_magic.size()) != gzip_magic) return;
  source_ = gunzip(buffered(), std::move(source_));
  size_bound_ *= largest_gzip_ratio;
  inflates_ = true;
  fetched_ = 0;
  end_ = 0;
}

InputStream InputStream::open(const std::string& path) {
  InputFile file = open_input(path);
  InputStream stream(std::move(file.source), static_cast<double>(file.identity.size));
  if (!stream.inflates_) {
    stream.identity_ = file.identity;
    stream.seek_source_ = std::move(file.seek);
  }
  return stream;
}

void InputStream::seek(Index position) {
  seek_source_(position);
  fetched_ = position;
  begin_ = end_ = 0;
}

std::size_t InputStream::fetch(std::span<char> to) {
  const std::size_t count = source_(to);
  fetched_ += static_cast<Index>(count);
  return count;
}

bool InputStream::refill() {
  std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  const std::size_t count = fetch({buffer_.get() + end_, longest_line - end_});
  end_ += count;
  return count > 0;
}

std::string_view InputStream::peek(std::size_t count) {
  while (buffered().size() < count && refill()) {
  }
  return buffered().substr(0, count);
}

std::string_view InputStream::peek_lines() {
  for (;;) {
    const std::size_t last = buffered().rfind('\n');
    if (last != std::string_view::npos) return buffered().substr(0, last + 1);
    require(buffered().size() < longest_line, "the line is longer than {} KiB", longest_line >> 10);
    if (!refill()) return buffered();
  }
}

std::size_t InputStream::read(std::span<char> to) {
  std::size_t done = buffered().copy(to.data(), to.size());
  skip(done);
  while (done < to.size()) {
    const std::size_t count = fetch(to.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

}  // namespace meshla::formats

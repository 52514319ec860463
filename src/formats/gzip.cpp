#include "src/formats/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <new>
#include <utility>

#include "src/fail.hpp"

namespace meshla::formats {
namespace {

constexpr int gzip_window_bits = MAX_WBITS + 16;

void set_input(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void set_output(z_stream& stream, std::span<char> room) {
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
}

class Inflater {
 public:
  Inflater(std::string_view start, ByteSource rest) : rest_(std::move(rest)), input_(start) {
    input_.resize(InputStream::longest_line);
    if (inflateInit2(&stream_, gzip_window_bits) != Z_OK) throw std::bad_alloc();
    set_input(stream_, {input_.data(), start.size()});
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::size_t read(std::span<char> to) {
    set_output(stream_, to);
    while (stream_.avail_out == to.size()) {
      if (status_ == Z_MEM_ERROR) throw std::bad_alloc();
      require(status_ != Z_DATA_ERROR, "the gzip stream is damaged: {}",
              stream_.msg != nullptr ? stream_.msg : "");
      if (stream_.avail_in == 0) set_input(stream_, {input_.data(), rest_(input_)});
      if (status_ == Z_STREAM_END) {
        if (stream_.avail_in == 0) return 0;
        inflateReset(&stream_);
      }
      status_ = inflate(&stream_, Z_NO_FLUSH);
      require(status_ != Z_BUF_ERROR, "the gzip stream is cut short");
    }
    return to.size() - stream_.avail_out;
  }

 private:
  ByteSource rest_;
  std::string input_;
  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace

ByteSource gunzip(std::string_view start, ByteSource rest) {
  return [inflater = std::make_shared<Inflater>(start, std::move(rest))](std::span<char> to) {
    return inflater->read(to);
  };
}

std::string gzip(std::string_view text) {
  // Digits have few repeats, so a search for matches costs time and gains nothing.
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits, MAX_MEM_LEVEL,
                   Z_HUFFMAN_ONLY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, deflateEnd);
  std::string member(deflateBound(&stream, text.size()), '\0');
  set_input(stream, text);
  set_output(stream, member);
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) fail(Error::Kind::resource, "gzip failed");
  member.resize(stream.total_out);
  return member;
}

}  // namespace meshla::formats

#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "apps/service/descriptor.hpp"
#include "apps/service/limits.hpp"
#include "src/formats/input_stream.hpp"

// The bytes between a client and the ranks, kept so that neither waits for the other.
namespace meshla::service {

/// Bytes that are written once and then read once: the first 4 MiB in memory, and the rest in a
/// nameless temporary file.
class Spool {
 public:
  Spool() = default;
  explicit Spool(std::string bytes) : front_(std::move(bytes)), size_(front_.size()) {}

  std::size_t size() const { return size_; }
  /// Throws a resource error, and adds nothing, if the disk cannot take them.
  void append(std::string_view bytes);
  /// Like a formats::ByteSource.
  std::size_t read(std::span<char> to);

 private:
  std::string front_;
  Descriptor file_;
  std::size_t size_ = 0;
  std::size_t position_ = 0;
};

/// How a body that is still arriving has ended.
enum class Ending { cut_short, complete, too_slow };

/// A request's body as the ranks read it: what was spooled, and then perhaps the rest as it comes.
class Body {
 public:
  /// Throws an input error where the client hung up, or is too slow to wait for.
  formats::InputStream open();
  /// Once it is open.
  bool is_gzipped() const { return gzipped_; }

 private:
  friend class Intake;
  using Seconds = std::chrono::duration<double>;

  std::size_t read_live(std::span<char> to);

  Spool spool_;
  double size_bound_ = 0;
  bool gzipped_ = false;
  Descriptor live_;
  std::shared_ptr<std::atomic<Ending>> ending_;
  /// How much longer the ranks will wait. Each byte earns some back, up to `patience_`.
  Seconds credit_{};
  Seconds patience_{};
};

/// The client's end of a Body. It calls `hand_over` once: when the body is complete, or else when
/// the spool is full. If it is destroyed before `finish`, the body is cut short.
class Intake {
 public:
  Intake(const Limits& limits, double size_bound, std::function<void(Body)> hand_over);

  /// Blocks while the ranks are behind. False once they have stopped reading.
  bool add(std::string_view bytes);
  void finish();
  bool was_too_slow() const { return ending_ && *ending_ == Ending::too_slow; }

 private:
  bool flush();
  bool try_to_spool();

  std::size_t spool_limit_;
  std::function<void(Body)> hand_over_;
  Body body_;
  std::string pending_;
  Descriptor live_;
  std::shared_ptr<std::atomic<Ending>> ending_;
};

}  // namespace meshla::service

#include "node_kernels/sunway/emulator/trace.hpp"

#include <cmath>
#include <exception>
#include <utility>

#include "src/fail.hpp"
#include "src/log.hpp"

namespace meshla::sunway {
namespace {

std::string json_text(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    escaped += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\u{:04x}", c);
  }
  return escaped;
}

}  // namespace

Trace::Trace(const std::string& path, double clock_ghz) : path_(path), clock_ghz_(clock_ghz) {
  unwritten_ =
      R"({"displayTimeUnit":"ns","traceEvents":[)"
      "\n"
      R"json({"ph":"M","pid":1,"name":"process_name","args":{"name":"Mesh (modelled)"}})json";
  constexpr std::array suffixes{"", " DMA", " RMA"};
  for (int track = -1; track < tracks; ++track) {
    unwritten_ +=
        ",\n" +
        fmt::format(
            R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
            track + 2,
            track < 0 ? "Launches" : fmt::format("CPE {:02}{}", track / 3, suffixes[track % 3]));
  }
  flush();
}

Trace::~Trace() {
  if (failed_ || std::uncaught_exceptions() > 0) return;
  try {
    file_->write(unwritten_ + "]}");
    file_->commit();
  } catch (const std::exception& error) {
    logger().error("{:?}: {}", path_, error.what());
  }
}

void Trace::add(int cpe, Track track, const char* name, double begin, double end) {
  const int index = 3 * cpe + static_cast<int>(track);
  const auto nanoseconds = [&](double cycles) {
    return static_cast<Index>(launch_start_ + cycles / clock_ghz_);
  };
  // Transfers overlap by their latency, and slices of one track must not.
  const Index first = std::max(nanoseconds(begin), track_ends_[index]);
  if (nanoseconds(end) <= first) return;
  track_ends_[index] = nanoseconds(end);
  write_slice(index + 2, name, first, track_ends_[index]);
}

void Trace::end_launch(std::string_view name, double cycles, double overhead_microseconds) {
  const double end = launch_start_ + cycles / clock_ghz_ + 1000 * overhead_microseconds;
  write_slice(1, json_text(name), static_cast<Index>(launch_start_), static_cast<Index>(end));
  launch_start_ = end;
  flush();
}

void Trace::write_slice(int thread, std::string_view name, Index begin, Index end) {
  ++slices_;
  unwritten_ +=
      ",\n" + fmt::format(R"({{"ph":"X","pid":1,"tid":{},"name":"{}","ts":{:.3f},"dur":{:.3f}}})",
                          thread, name, begin / 1e3, (end - begin) / 1e3);
}

void Trace::flush() {
  const std::string text = std::exchange(unwritten_, {});
  try {
    if (!file_) file_.emplace(path_);
    file_->write(text);
  } catch (const Error& error) {
    failed_ = true;
    fail(error.kind(), "{:?}: {}", path_, error.what());
  }
}

}  // namespace meshla::sunway

#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "meshla/sunway/cpe.hpp"
#include "src/formats/file.hpp"

namespace meshla::sunway {

/// Writes modelled time as the JSON trace events that Perfetto reads.
class Trace {
 public:
  /// Each CPE has a track of each kind.
  enum class Track { core, dma, rma };
  /// Launches after this many slices appear without their CPEs, which keeps the file near 100 MB.
  static constexpr Index most_slices = 1'000'000;

  /// Throws an input error if the file cannot be made.
  Trace(const std::string& path, double clock_ghz);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  /// Gives the file its name, unless an error has cut the timeline short.
  ~Trace();

  bool full() const { return slices_ >= most_slices; }

  /// In cycles since the start of the present launch.
  void add(int cpe, Track track, const char* name, double begin, double end);

  /// Throws a resource error if the file cannot be written.
  void end_launch(std::string_view name, double cycles, double overhead_microseconds);

 private:
  static constexpr int tracks = 3 * mesh_size;

  void write_slice(int thread, std::string_view name, Index begin, Index end);
  void flush();

  std::string path_;
  std::optional<formats::OutputFile> file_;
  std::string unwritten_;
  bool failed_ = false;
  double clock_ghz_;
  Index slices_ = 0;
  /// Times are whole nanoseconds, as in Perfetto, so that rounding cannot make slices overlap.
  double launch_start_ = 0;
  std::array<Index, tracks> track_ends_{};
};

}  // namespace meshla::sunway

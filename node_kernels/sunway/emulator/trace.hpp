#pragma once

#include <array>
#include <fstream>
#include <string>
#include <string_view>

#include "meshla/sunway/cpe.hpp"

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

  bool full() const { return slices_ >= most_slices; }

  /// In cycles since the start of the present launch.
  void add(int cpe, Track track, const char* name, double begin, double end);

  /// The file is complete after each launch. Throws a resource error if it cannot be written.
  void end_launch(std::string_view name, double cycles, double overhead_microseconds);

 private:
  static constexpr int tracks = 3 * mesh_size;

  void write_slice(int thread, std::string_view name, Index begin, Index end);
  void close_list();

  std::string path_;
  std::ofstream file_;
  double clock_ghz_;
  Index slices_ = 0;
  /// Times are whole nanoseconds, as in Perfetto, so that rounding cannot make slices overlap.
  double launch_start_ = 0;
  std::array<Index, tracks> track_ends_{};
};

}  // namespace meshla::sunway

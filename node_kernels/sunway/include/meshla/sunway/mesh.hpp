#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "meshla/error.hpp"
#include "meshla/sunway/cpe.hpp"
#include "meshla/sunway/model.hpp"

namespace meshla::sunway {

/// What some launches took. Times are modelled, and depend on neither workers nor schedule.
struct Usage {
  Index launches = 0;
  /// From the start of each kernel until its last CPE has returned.
  double cycles = 0;
  /// The same under each of MeshOptions::variants.
  std::vector<double> variant_cycles;
  /// The cycles, and the cost of the launches.
  double seconds = 0;
  Index ldm_peak_bytes = 0;
  Index dma_bytes = 0;
  /// A broadcast counts once.
  Index rma_bytes = 0;

  Usage& operator+=(const Usage& other);
  friend bool operator==(const Usage&, const Usage&) = default;
};

struct MeshOptions {
  /// The threads that run the CPEs; 64 gives each its own. Default: one for each core.
  int workers = 0;
  /// Unless zero, seeds a random order in which the CPEs take turns.
  std::uint64_t shuffle = 0;
  Model model = load_model();
  /// Models that differ in the cost of RMA and barriers, under which each launch is timed too.
  std::vector<Model> variants{};
  /// A file for the timeline of all launches, in the JSON that Perfetto reads.
  std::string trace{};
};

/// An emulated core group of the SW26010-Pro: 8 x 8 CPEs. One thread may use it at a time.
class Mesh {
 public:
  explicit Mesh(const MeshOptions& options = {});
  ~Mesh();

  /// Runs `kernel` on every CPE, and returns when all have returned. What it captures stands for
  /// its arguments. A mistake of the kernel is thrown as an input error, and the mesh stays usable.
  Usage launch(std::string_view name, const std::function<void(Cpe&)>& kernel);

  /// The sum over the launches since the last call.
  Usage take_usage();

  const Model& model() const;

 private:
  class Emulator;
  std::unique_ptr<Emulator> emulator_;
};

}  // namespace meshla::sunway

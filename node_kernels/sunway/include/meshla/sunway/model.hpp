#pragma once

#include <string>
#include <vector>

#include "meshla/scalar.hpp"

namespace meshla::sunway {

/// The parameters of modelled time. configs/sunway_model.toml has each one's meaning and source.
struct Model {
  struct Point {
    double block_bytes = 0;
    double value = 0;
  };
  using Curve = std::vector<Point>;

  /// One direction of DMA.
  struct Dma {
    double latency_cycles = 0;
    double bytes_per_cycle = 0;
    double small_cycles = 0;
    Curve throughput;
  };

  double clock_ghz = 0;
  double ldm_kb = 0;
  double ldm_cache_kb = 0;

  double lanes = 0;
  double gemm_efficiency = 0;
  double call_cycles = 0;
  double scalar_cycles = 0;
  double lane_reduction_cycles = 0;
  double division_cycles = 0;
  double square_root_cycles = 0;

  double dma_large_bytes = 0;
  Dma get;
  Dma put;
  double put_alignment = 0;
  Curve unaligned_put_factor;

  double rma_latency_cycles = 0;
  double rma_bytes_per_cycle = 0;
  bool rma_shared = false;
  double rma_shared_bytes_per_cycle = 0;

  double issue_cycles = 0;
  double barrier_cycles = 0;
  double launch_microseconds = 0;

  /// What a kernel may allocate on each CPE.
  Index ldm_bytes() const { return static_cast<Index>((ldm_kb - ldm_cache_kb) * 1024); }
  double peak_gflops() const { return 64 * 2 * lanes * clock_ghz; }

  /// How long one contiguous block keeps the memory channel from the other CPEs.
  double get_block_cycles(Index bytes) const;
  double put_block_cycles(Index bytes, bool starts_aligned) const;
};

/// The built-in model, overridden by the table [sunway_model] of the TOML file at `config_path`, if
/// one is named. Throws an input error for a key that is unknown or out of range.
Model load_model(const std::string& config_path = {});

}  // namespace meshla::sunway

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "meshla/backend.hpp"

namespace meshla::host {

/// The SIMD targets that are both in this build and on this processor, best first.
std::vector<std::string> simd_targets();

/// An empty `simd_target` stands for the one in MESHLA_SIMD, or else the best.
std::shared_ptr<Backend> make_backend(const BackendOptions& options,
                                      std::string_view simd_target = {});

/// The FP64 rate, in GFlop/s, of multiply-adds on registers alone, with all `threads` busy.
double measure_peak_gflops(int threads);

}  // namespace meshla::host

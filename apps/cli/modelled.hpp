#pragma once

#include <fmt/format.h>

#include <optional>

#include "apps/cli/record.hpp"
#include "meshla/backend.hpp"

namespace meshla::cli {

inline constexpr const char* trace_help =
    "Write a timeline of the ranks, or on sunway of rank 0's mesh, to this file, for Perfetto";

inline void add_modelled(Record& record, const std::optional<Modelled>& modelled) {
  if (!modelled) return;
  record.add("modelled_seconds", modelled->seconds).add("launches", modelled->launches);
  record.add("ldm_peak_bytes", modelled->ldm_peak_bytes);
  record.add("dma_bytes", modelled->dma_bytes).add("rma_bytes", modelled->rma_bytes);
}

inline std::string to_text(const Modelled& modelled) {
  return fmt::format("{:.3g} s on the mesh: {} launches, DMA {:.3g} MB, RMA {:.3g} MB, LDM {} KB",
                     modelled.seconds, modelled.launches, modelled.dma_bytes / 1e6,
                     modelled.rma_bytes / 1e6, ceil_div(modelled.ldm_peak_bytes, 1024));
}

}  // namespace meshla::cli

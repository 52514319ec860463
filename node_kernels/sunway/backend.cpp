#include "node_kernels/sunway/backend.hpp"

#include <fmt/format.h>

namespace meshla::sunway {

MeshBackend::MeshBackend(const MeshOptions& options)
    : mesh_(options),
      kernels_({mesh_, partition_}, {mesh_, partition_}, {mesh_, partition_}, {mesh_, partition_}),
      sparse_kernels_(mesh_, mesh_, mesh_, mesh_) {}

Backend::Facts MeshBackend::facts() const {
  return {{"mesh", "8x8 CPEs, emulated"},
          {"ldm", fmt::format("{} KB for each CPE", mesh_.model().ldm_bytes() / 1024)},
          {"modelled_peak", fmt::format("{:.0f} GFlop/s", mesh_.model().peak_gflops())}};
}

std::optional<Modelled> MeshBackend::take_modelled() {
  const Usage usage = mesh_.take_usage();
  return Modelled{usage.seconds, usage.launches, usage.ldm_peak_bytes, usage.dma_bytes,
                  usage.rma_bytes};
}

MeshBackend::AllKernels MeshBackend::all_kernels() {
  return std::apply([](auto&... each) { return AllKernels(&each...); }, kernels_);
}

MeshBackend::AllSparseKernels MeshBackend::all_sparse_kernels() {
  return std::apply([](auto&... each) { return AllSparseKernels(&each...); }, sparse_kernels_);
}

MeshOptions mesh_options(const BackendOptions& options) {
  return {.workers = options.threads, .model = load_model(options.config), .trace = options.trace};
}

}  // namespace meshla::sunway

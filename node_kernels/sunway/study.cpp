#include "node_kernels/sunway/study.hpp"

#include "node_kernels/sunway/backend.hpp"
#include "node_kernels/sunway/kernels/cpe_blas.hpp"

namespace meshla {
namespace {

/// It lives on Level 2, and so gives up nothing there for a quicker emulation.
template <Scalar T>
sunway::CpeBlas<T> baseline_on(sunway::MeshBackend& backend) {
  return {{.mesh = backend.mesh(), .tunes_level_2 = true}};
}

}  // namespace

MeshStudy::MeshStudy(const BackendOptions& options) {
  sunway::MeshOptions mesh = sunway::mesh_options(options);
  for (const bool shared : {false, true}) {
    for (const double barrier_cycles : {50, 200}) {
      sunway::Model& variant = mesh.variants.emplace_back(mesh.model);
      variant.rma_shared = shared;
      variant.barrier_cycles = barrier_cycles;
    }
  }
  backend_ = std::make_shared<sunway::MeshBackend>(mesh);
}

std::shared_ptr<Backend> MeshStudy::backend() const { return backend_; }

double MeshStudy::peak_gflops() const { return backend_->mesh().model().peak_gflops(); }

SweptTime MeshStudy::take_time() {
  const sunway::Usage usage = backend_->mesh().take_usage();
  SweptTime time{usage.seconds, usage.launches, {usage.cycles}};
  time.kernel_seconds.insert(time.kernel_seconds.end(), usage.variant_cycles.begin(),
                             usage.variant_cycles.end());
  for (double& cycles : time.kernel_seconds) cycles /= backend_->mesh().model().clock_ghz * 1e9;
  return time;
}

std::vector<std::string> MeshStudy::partitions() {
  std::vector<std::string> names(sunway::all_partitions.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = name_of(sunway::all_partitions[i]);
  return names;
}

void MeshStudy::force_partition(std::optional<std::size_t> which) {
  backend_->force_partition(which ? std::optional(sunway::all_partitions.at(*which))
                                  : std::nullopt);
}

template <Scalar T>
std::vector<Index> MeshStudy::baseline_lu(Index block, View<T> a) {
  std::vector<Index> pivots(a.cols());
  Index breakdown = Breakdown::none;
  baseline_on<T>(*backend_).getrf(block, a, {pivots.data(), a.cols()}, {&breakdown});
  return pivots;
}

template <Scalar T>
void MeshStudy::baseline_cholesky(Index block, View<T> a) {
  Index breakdown = Breakdown::none;
  baseline_on<T>(*backend_).potrf(block, a, {&breakdown});
}

template <Scalar T>
std::vector<T> MeshStudy::baseline_qr(Index block, bool as_panel, View<T> a) {
  std::vector<T> tau(a.cols());
  baseline_on<T>(*backend_).geqrf(block, as_panel, a, tau.data());
  return tau;
}

#define MESHLA_INSTANTIATE(T)                                         \
  template std::vector<Index> MeshStudy::baseline_lu(Index, View<T>); \
  template void MeshStudy::baseline_cholesky(Index, View<T>);         \
  template std::vector<T> MeshStudy::baseline_qr(Index, bool, View<T>);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "node_kernels/host/host_backend.hpp"

#include <fmt/ranges.h>

#include <chrono>
#include <cstdlib>

#include "node_kernels/host/host_kernels.hpp"
#include "node_kernels/host/sparse/kernels.hpp"
#include "node_kernels/host/synchronous_backend.hpp"
#include "src/fail.hpp"

namespace meshla::host {
namespace {

const SimdTarget& choose_target(std::string_view name) {
  if (const char* wanted = std::getenv("MESHLA_SIMD"); name.empty() && wanted != nullptr) {
    name = wanted;
  }
  for (const SimdTarget& target : supported_targets()) {
    if (name.empty() || name == target.name) return target;
  }
  fail(Error::Kind::input, "the SIMD target '{}' is not one of this machine's: {}", name,
       fmt::join(simd_targets(), ", "));
}

template <template <class> class Set>
using OneOfEach =
    std::tuple<Set<float>, Set<double>, Set<std::complex<float>>, Set<std::complex<double>>>;

class HostBackend final : public SynchronousBackend {
 public:
  HostBackend(const SimdTarget& target, int threads)
      : target_(target),
        team_(threads),
        kernels_({target, team_}, {target, team_}, {target, team_}, {target, team_}),
        sparse_kernels_({target, team_}, {target, team_}, {target, team_}, {target, team_}) {}

  std::string name() const override { return "host"; }
  Facts facts() const override { return {{"simd", target_.name}}; }

 private:
  AllKernels all_kernels() override {
    return std::apply([](auto&... each) { return AllKernels(&each...); }, kernels_);
  }
  AllSparseKernels all_sparse_kernels() override {
    return std::apply([](auto&... each) { return AllSparseKernels(&each...); }, sparse_kernels_);
  }

  const SimdTarget& target_;
  Team team_;
  OneOfEach<HostKernels> kernels_;
  OneOfEach<HostSparseKernels> sparse_kernels_;
};

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const SimdTarget& target : supported_targets()) names.push_back(target.name);
  return names;
}

std::shared_ptr<Backend> make_backend(const BackendOptions& options, std::string_view simd_target) {
  return std::make_shared<HostBackend>(choose_target(simd_target), options.threads);
}

double measure_peak_gflops(int threads) {
  const SimdTarget& target = choose_target({});
  double best = 0;
  for (int trial = 0; trial < 10; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    double operations = 0;
#pragma omp parallel num_threads(threads) reduction(+ : operations)
    operations += target.spin(2'000'000);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / time.count());
  }
  return best;
}

}  // namespace meshla::host

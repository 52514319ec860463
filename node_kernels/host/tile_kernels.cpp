#include "node_kernels/host/tile_kernels.hpp"

// Highway compiles the rest of this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "node_kernels/host/tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include "node_kernels/host/cholesky_leaf-inl.hpp"
#include "node_kernels/host/gemm-inl.hpp"
#include "node_kernels/host/lu_leaf-inl.hpp"
#include "node_kernels/host/norms-inl.hpp"
#include "node_kernels/host/qr_leaf-inl.hpp"
#include "node_kernels/host/triangular-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace meshla::host::HWY_NAMESPACE {

double spin(Index rounds) {
  using S = Simd<double>;
  constexpr int chains = 12;
  const auto step = hn::Set(S::tag, 1 / static_cast<double>(rounds));
  S::Vec sums[chains];
  unrolled<chains>([&](int c) MESHLA_SIMD_LAMBDA { sums[c] = hn::Set(S::tag, c); });
  for (Index round = 0; round < rounds; ++round) {
    unrolled<chains>([&](int c) MESHLA_SIMD_LAMBDA { sums[c] = hn::MulAdd(sums[c], step, step); });
  }
  unrolled<chains>([&](int c) MESHLA_SIMD_LAMBDA {
    [[maybe_unused]] const volatile double kept = S::sum(sums[c]);
  });
  return 2.0 * static_cast<double>(rounds * chains * S::width);
}

template <Scalar T>
constexpr TileKernels<T> tile_kernels{gemm<T>,
                                      triangular<T>,
                                      lu_leaf<T>,
                                      cholesky_leaf<T>,
                                      qr_leaf<T>,
                                      transpose<T>,
                                      magnitudes<T>,
                                      line_norms<T>,
                                      find_largest<T>,
                                      divide_vector<T>,
                                      subtract_outer_product<T>};

SimdTarget describe_target() {
  return {hwy::TargetName(HWY_TARGET),
          {tile_kernels<float>, tile_kernels<double>, tile_kernels<std::complex<float>>,
           tile_kernels<std::complex<double>>},
          spin};
}

}  // namespace meshla::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace meshla::host {

const std::vector<SimdTarget>& supported_targets() {
  static const std::vector<SimdTarget> targets = [] {
    std::vector<SimdTarget> found;
    const auto offer = [&](std::int64_t target, SimdTarget (*describe)()) {
      const bool usable = describe != nullptr && (hwy::SupportedTargets() & target) != 0;
      if (usable && target != HWY_STATIC_TARGET) found.push_back(describe());
    };
    offer(HWY_AVX3, HWY_CHOOSE_AVX3(describe_target));
    offer(HWY_AVX2, HWY_CHOOSE_AVX2(describe_target));
    found.push_back(HWY_STATIC_DISPATCH(describe_target)());
    return found;
  }();
  return targets;
}

}  // namespace meshla::host
#endif

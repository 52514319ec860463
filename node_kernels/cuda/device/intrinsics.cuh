#pragma once

#include "node_kernels/cuda/device/intrinsics.hpp"

namespace meshla::cuda {

inline constexpr unsigned all_lanes = 0xffffffff;

MESHLA_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
MESHLA_DEVICE int thread_count() { return static_cast<int>(blockDim.x); }
MESHLA_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
MESHLA_DEVICE int block_count() { return static_cast<int>(gridDim.x); }

MESHLA_DEVICE void sync_block() { __syncthreads(); }
MESHLA_DEVICE void keep_waiting() {}

MESHLA_DEVICE void mma(double (&c)[2], double a, double b) {
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+d"(c[0]), "+d"(c[1])
      : "d"(a), "d"(b));
}

#if __CUDA_ARCH__ >= 900
MESHLA_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

MESHLA_DEVICE Packet* in_block(Packet* shared, int block) {
  return static_cast<Packet*>(__cluster_map_shared_rank(shared, block));
}

MESHLA_DEVICE void mma(double (&c)[4], double a_upper, double a_lower, double b) {
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
      "{%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a_upper), "d"(a_lower), "d"(b));
}
#else
// Clusters start with sm_90, and are not launched before.
MESHLA_DEVICE void sync_cluster() { __trap(); }
MESHLA_DEVICE Packet* in_block(Packet* shared, int /*block*/) { return shared; }

MESHLA_DEVICE void mma(double (&c)[4], double a_upper, double a_lower, double b) {
  MESHLA_UNROLL
  for (int half = 0; half < 2; ++half) {
    double part[2] = {c[2 * half], c[2 * half + 1]};
    mma(part, half == 0 ? a_upper : a_lower, b);
    c[2 * half] = part[0];
    c[2 * half + 1] = part[1];
  }
}
#endif

MESHLA_DEVICE float shuffle(float value, int lane) { return __shfl_sync(all_lanes, value, lane); }
MESHLA_DEVICE double shuffle(double value, int lane) { return __shfl_sync(all_lanes, value, lane); }
MESHLA_DEVICE std::uint32_t shuffle(std::uint32_t value, int lane) {
  return __shfl_sync(all_lanes, value, lane);
}
MESHLA_DEVICE std::uint32_t warp_max(std::uint32_t value) {
  return __reduce_max_sync(all_lanes, value);
}

MESHLA_DEVICE std::uint32_t ballot(bool vote) { return __ballot_sync(all_lanes, vote); }

template <class Item>
MESHLA_DEVICE Item load_once(const Item* from, bool wanted) {
  static_assert(alignof(Item) >= std::min<std::size_t>(sizeof(Item), 16));
  struct {
    std::conditional_t<sizeof(Item) == 4, std::uint32_t, std::uint64_t> at[(sizeof(Item) + 7) / 8];
  } words{};
  const int flag = wanted;
  if constexpr (sizeof(Item) == 4) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.cs.b32 %0, [%1]; }"
                 : "+r"(words.at[0])
                 : "l"(from), "r"(flag));
  } else if constexpr (sizeof(Item) == 8) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.cs.b64 %0, [%1]; }"
                 : "+l"(words.at[0])
                 : "l"(from), "r"(flag));
  } else {
    MESHLA_UNROLL
    for (int k = 0; k < sizeof(Item) / 8; k += 2) {
      asm volatile("{ .reg .pred p; setp.ne.s32 p, %3, 0; @p ld.global.cs.v2.b64 {%0,%1}, [%2]; }"
                   : "+l"(words.at[k]), "+l"(words.at[k + 1])
                   : "l"(reinterpret_cast<const std::uint64_t*>(from) + k), "r"(flag));
    }
  }
  return __builtin_bit_cast(Item, words);
}

MESHLA_DEVICE void store_packet(Packet* to, Packet packet) {
  const std::uint64_t high = std::uint64_t{packet.tag} << 32 | packet.extra;
  asm volatile("{ .reg .b128 p; mov.b128 p, {%1,%2}; st.relaxed.gpu.b128 [%0], p; }" ::"l"(to),
               "l"(packet.bits), "l"(high)
               : "memory");
}

MESHLA_DEVICE Packet load_packet(const Packet* from) {
  std::uint64_t low;
  std::uint64_t high;
  asm volatile("{ .reg .b128 p; ld.relaxed.gpu.b128 p, [%2]; mov.b128 {%0,%1}, p; }"
               : "=l"(low), "=l"(high)
               : "l"(from)
               : "memory");
  return {low, static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32)};
}

MESHLA_DEVICE void store_release(Index* to, Index value) {
  asm volatile("st.release.gpu.s64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

MESHLA_DEVICE Index load_acquire(const Index* from) {
  Index value;
  asm volatile("ld.acquire.gpu.s64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

MESHLA_DEVICE Index atomic_increment(Index* counter) {
  return static_cast<Index>(atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1));
}

MESHLA_DEVICE void atomic_min(Index* least, Index value) {
  atomicMin(reinterpret_cast<long long*>(least), value);
}

MESHLA_DEVICE int leading_zeros(std::uint32_t bits) { return __clz(bits); }

MESHLA_DEVICE float normal_reciprocal(float x) { return 1 / x; }

// Two Newton steps, unless x is 0 or infinite. It is volatile so that it stays where it is written,
// beside work that it need not wait for.
MESHLA_DEVICE double normal_reciprocal(double x) {
  double result;
  asm volatile(
      "{ .reg .f64 guess, e, r; .reg .pred keep;"
      "rcp.approx.ftz.f64 guess, %1;"
      "fma.rn.f64 e, %2, guess, 1.0; setp.nan.f64 keep, e, e;"
      "fma.rn.f64 e, e, e, e; fma.rn.f64 r, guess, e, guess;"
      "fma.rn.f64 e, %2, r, 1.0; fma.rn.f64 r, r, e, r;"
      "selp.f64 %0, guess, r, keep; }"
      : "=d"(result)
      : "d"(x), "d"(-x));
  return result;
}

MESHLA_DEVICE float reciprocal_root(float x) { return 1 / sqrtf(x); }
MESHLA_DEVICE double reciprocal_root(double x) { return rsqrt(x); }

/// A kernel is an object: its members are the arguments, and its call operator is the body.
template <class Kernel>
__global__ void __launch_bounds__(Kernel::threads, Kernel::resident_blocks)
    run_kernel(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
#if __CUDA_ARCH__ >= 900
  // A kernel may be placed on the device while the one before it still runs.
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  kernel(shared);
}

template <class Kernel>
const void* entry_of() {
  return reinterpret_cast<const void*>(&run_kernel<Kernel>);
}

}  // namespace meshla::cuda

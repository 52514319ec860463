#pragma once

#include <cstdint>

#include "meshla/scalar.hpp"

// All that the kernels ask of the hardware. Without nvcc these are only declared, and the tests
// define them on fibers, so that the same kernel bodies run on a CPU.
#ifdef __CUDACC__
#define MESHLA_DEVICE __device__ __forceinline__
#define MESHLA_UNROLL _Pragma("unroll")
#define MESHLA_INTRINSIC MESHLA_DEVICE
#else
#define MESHLA_DEVICE inline
#define MESHLA_UNROLL
#define MESHLA_INTRINSIC
#endif

namespace meshla::cuda {

inline constexpr int warp_size = 32;

/// Stored and loaded in one piece, so that a reader who sees the tag has the contents.
struct alignas(16) Packet {
  std::uint64_t bits;
  std::uint32_t extra;
  std::uint32_t tag;
};

MESHLA_INTRINSIC int thread_index();
MESHLA_INTRINSIC int thread_count();
MESHLA_INTRINSIC int block_index();
MESHLA_INTRINSIC int block_count();

MESHLA_INTRINSIC void sync_block();
MESHLA_INTRINSIC void sync_cluster();
/// Called in each turn of a loop that waits for another block.
MESHLA_INTRINSIC void keep_waiting();

/// All lanes of the warp take part in these.
MESHLA_INTRINSIC float shuffle(float value, int lane);
MESHLA_INTRINSIC double shuffle(double value, int lane);
MESHLA_INTRINSIC std::uint32_t shuffle(std::uint32_t value, int lane);
MESHLA_INTRINSIC std::uint32_t warp_max(std::uint32_t value);
/// A bit for each lane.
MESHLA_INTRINSIC std::uint32_t ballot(bool vote);
/// c += a b for a 16 x 4 and a 4 x 8 matrix. With g = lane / 4 and q = lane % 4, a lane holds
/// a(g, q), a(g + 8, q) and b(q, g), and c in rows g and g + 8 of columns 2q and 2q + 1.
MESHLA_INTRINSIC void mma(double (&c)[4], double a_upper, double a_lower, double b);
/// The upper half of that: `mma.m8n8k4`.
MESHLA_INTRINSIC void mma(double (&c)[2], double a, double b);

MESHLA_INTRINSIC void store_packet(Packet* to, Packet packet);
MESHLA_INTRINSIC Packet load_packet(const Packet* from);
/// The same place in the shared memory of another block of the cluster.
MESHLA_INTRINSIC Packet* in_block(Packet* shared, int block);

MESHLA_INTRINSIC void store_release(Index* to, Index value);
MESHLA_INTRINSIC Index load_acquire(const Index* from);
MESHLA_INTRINSIC Index atomic_increment(Index* counter);
MESHLA_INTRINSIC void atomic_min(Index* least, Index value);

MESHLA_INTRINSIC int leading_zeros(std::uint32_t bits);
/// 1 / x, to within the last bit, if neither of them is subnormal.
MESHLA_INTRINSIC float normal_reciprocal(float x);
MESHLA_INTRINSIC double normal_reciprocal(double x);
MESHLA_INTRINSIC float reciprocal_root(float x);
MESHLA_INTRINSIC double reciprocal_root(double x);

/// Loads what is not read again soon, so that it is the first to leave the caches, or else gives
/// zeros. There is no branch, so several loads can be under way at once.
template <class Item>
MESHLA_INTRINSIC Item load_once(const Item* from, bool wanted);

MESHLA_DEVICE int lane_index() { return thread_index() & (warp_size - 1); }
MESHLA_DEVICE int warp_index() {
  return static_cast<int>(static_cast<unsigned>(thread_index()) / warp_size);
}
MESHLA_DEVICE int warp_count() { return thread_count() / warp_size; }

}  // namespace meshla::cuda

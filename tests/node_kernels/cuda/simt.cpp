#include "tests/node_kernels/cuda/simt.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "node_kernels/common/fibers.hpp"
#include "node_kernels/cuda/device/intrinsics.hpp"

namespace meshla::cuda {
namespace {

constexpr int most_threads = 256;

Fibers& fibers() {
  static Fibers all({.capacity = simulated_multiprocessors * most_threads});
  return all;
}

/// Of `count` consecutive fibers.
struct Barrier {
  int arrived = 0;
  int round = 0;

  void pass(int first, int count) {
    const int own_round = round;
    if (++arrived < count) return fibers().block_until([&] { return round != own_round; });
    arrived = 0;
    ++round;
    for (int fiber = first; fiber < first + count; ++fiber) fibers().wake(fiber);
  }
};

struct Warp {
  using Offer = std::array<double, 3>;

  Barrier barrier;
  /// Rounds alternate, since a lane may be one exchange ahead of another.
  std::array<std::array<Offer, warp_size>, 2> offers;
};

/// Runs one block at a time.
struct Multiprocessor {
  int block = 0;
  Barrier barrier;
  std::array<Warp, most_threads / warp_size> warps;
  alignas(64) std::array<std::byte, 48 << 10> shared;
};

struct Device {
  Launch launch;
  Barrier cluster;
  std::array<Multiprocessor, simulated_multiprocessors> units;
} device;

Multiprocessor& unit() { return device.units[Fibers::current() / device.launch.threads]; }

/// What all lanes of the warp have offered.
const std::array<Warp::Offer, warp_size>& exchange(const Warp::Offer& offer) {
  const int self = Fibers::current();
  Warp& warp = unit().warps[warp_index()];
  auto& offers = warp.offers[warp.barrier.round % 2];
  offers[self % warp_size] = offer;
  warp.barrier.pass(self - self % warp_size, warp_size);
  return offers;
}

}  // namespace

void simulate(const Launch& launch) {
  const Entry& entry = *static_cast<const Entry*>(launch.entry);
  const auto blocks = static_cast<int>(launch.blocks);
  const int units = launch.crew == Launch::Crew::independent ? std::min(blocks, 2) : blocks;
  if (units > (launch.crew == Launch::Crew::cluster ? simulated_cluster_limit
                                                    : simulated_multiprocessors)) {
    throw std::logic_error("more blocks must run at once than the device has room for");
  }
  device.launch = launch;
  const auto thread = [&](int fiber) {
    Multiprocessor& own = unit();
    for (int block = blocks - units + fiber / launch.threads; block >= 0; block -= units) {
      if (thread_index() == 0) {
        own.block = block;
        std::memset(own.shared.data(), 0xff, entry.shared_bytes);
      }
      sync_block();
      entry.run(launch.kernel, own.shared.data());
      if (block >= units) sync_block();
    }
  };
  fibers().run(units * launch.threads, thread,
               [] { throw std::logic_error("a kernel is deadlocked at a barrier"); });
}

int thread_index() { return Fibers::current() & (device.launch.threads - 1); }
int thread_count() { return device.launch.threads; }
int block_index() { return unit().block; }
int block_count() { return static_cast<int>(device.launch.blocks); }

void sync_block() { unit().barrier.pass(Fibers::current() - thread_index(), thread_count()); }
void sync_cluster() { device.cluster.pass(0, block_count() * thread_count()); }
void keep_waiting() { fibers().yield(); }

double shuffle(double value, int lane) { return exchange({value})[lane][0]; }
float shuffle(float value, int lane) { return static_cast<float>(shuffle(double{value}, lane)); }
std::uint32_t shuffle(std::uint32_t value, int lane) {
  return static_cast<std::uint32_t>(shuffle(static_cast<double>(value), lane));
}

std::uint32_t warp_max(std::uint32_t value) {
  double largest = 0;
  for (const Warp::Offer& offer : exchange({static_cast<double>(value)})) {
    largest = std::max(largest, offer[0]);
  }
  return static_cast<std::uint32_t>(largest);
}

std::uint32_t ballot(bool vote) {
  const auto& offers = exchange({vote ? 1.0 : 0.0});
  std::uint32_t votes = 0;
  for (int lane = 0; lane < warp_size; ++lane) votes |= offers[lane][0] == 0 ? 0 : 1U << lane;
  return votes;
}

void mma(double (&c)[4], double a_upper, double a_lower, double b) {
  const auto& offers = exchange({a_upper, a_lower, b});
  const int row = lane_index() / 4;
  const int col = lane_index() % 4 * 2;
  for (int k = 0; k < 4; ++k) {
    for (int e = 0; e < 4; ++e)
      c[e] += offers[4 * row + k][e / 2] * offers[4 * (col + e % 2) + k][2];
  }
}

void mma(double (&c)[2], double a, double b) {
  double both_halves[4] = {c[0], c[1]};
  mma(both_halves, a, 0, b);
  std::copy_n(both_halves, 2, c);
}

// All fibers are on one worker, so plain accesses are atomic and in order.
void store_packet(Packet* to, Packet packet) { *to = packet; }
Packet load_packet(const Packet* from) { return *from; }
void store_release(Index* to, Index value) { *to = value; }
Index load_acquire(const Index* from) { return *from; }
Index atomic_increment(Index* counter) { return (*counter)++; }
void atomic_min(Index* least, Index value) { *least = std::min(*least, value); }

Packet* in_block(Packet* shared, int block) {
  const auto offset = reinterpret_cast<std::byte*>(shared) - unit().shared.data();
  return reinterpret_cast<Packet*>(device.units.at(block).shared.data() + offset);
}

int leading_zeros(std::uint32_t bits) { return std::countl_zero(bits); }
float normal_reciprocal(float x) { return 1 / x; }
double normal_reciprocal(double x) {
  return std::fpclassify(x) == FP_SUBNORMAL || std::fpclassify(1 / x) == FP_SUBNORMAL ? NAN : 1 / x;
}
float reciprocal_root(float x) { return 1 / std::sqrt(x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }

}  // namespace meshla::cuda

#pragma once

#include <cstddef>

#include "node_kernels/cuda/stream.hpp"

namespace meshla::cuda {

/// What Launch::entry points to on the CPU.
struct Entry {
  void (*run)(const void* kernel, void* shared);
  std::size_t shared_bytes;
};

template <class Kernel>
const void* entry_of() {
  using Shared = typename Kernel::Shared;
  static constexpr Entry entry{
      [](const void* kernel, void* shared) {
        (*static_cast<const Kernel*>(kernel))(*static_cast<Shared*>(shared));
      },
      sizeof(Shared)};
  return &entry;
}

template <class Item>
Item load_once(const Item* from, bool wanted) {
  return wanted ? *from : Item{};
}

inline constexpr int simulated_multiprocessors = 5;
inline constexpr int simulated_cluster_limit = 3;

/// Runs a kernel with a fiber for each thread. Shared memory starts as NaN, and independent blocks
/// start last to first, two at a time. Throws if the threads deadlock at a barrier.
void simulate(const Launch& launch);

}  // namespace meshla::cuda

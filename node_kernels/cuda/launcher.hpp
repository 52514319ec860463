#pragma once

#include <limits>
#include <utility>

#include "node_kernels/cuda/crossovers.hpp"
#include "node_kernels/cuda/device/entrywise.hpp"
#include "node_kernels/cuda/device/mailbox.hpp"
#include "node_kernels/cuda/device/wavefront.hpp"
#include "node_kernels/cuda/stream.hpp"

namespace meshla::cuda {

/// Defined with the intrinsics.
template <class Kernel>
const void* entry_of();

/// Starts kernels on one stream, and holds the device memory that they need besides their operands.
/// The stream runs in order, so all kernels use the same.
class Launcher {
 public:
  static constexpr Index scratch_bytes = Index{40} << 20;
  static constexpr Index most_tile_rows = Index{1} << 15;

  explicit Launcher(Stream stream)
      : stream_(stream),
        scratch_(stream_.allocate(scratch_bytes)),
        counters_(stream_.allocate(counter_bytes)),
        board_(stream_.allocate(board_bytes())) {
    stream_.clear(counters_.get(), counter_bytes);
    stream_.clear(board_.get(), board_bytes());
  }

  Stream& stream() { return stream_; }

  template <class T>
  T* scratch() const {
    return reinterpret_cast<T*>(scratch_.get());
  }

  template <class T>
  void upload(std::span<const T> from, T* to) {
    const auto bytes = std::as_bytes(from);
    if (bytes.empty()) return;
    stream_.upload({bytes.data(), std::ssize(bytes), 1},
                   {reinterpret_cast<std::byte*>(to), std::ssize(bytes), 1});
  }

  /// The blocks for so many threads, but no more than run at once: the kernel loops over the rest.
  template <class Kernel>
  Index grid_for(Index threads) const {
    return std::min<Index>(ceil_div(threads, Kernel::threads),
                           stream_.multiprocessors() * Kernel::resident_blocks);
  }

  template <class Kernel>
  void run(const Kernel& kernel) {
    if (kernel.blocks() == 0) return;
    stream_.launch({entry_of<Kernel>(), &kernel, kernel.blocks(), Kernel::threads});
  }

  template <class Visit>
  void for_each_entry(Index rows, Index cols, const Mask& mask, const Visit& visit) {
    if (rows > 0 && cols > 0) run(EachEntry<Visit>{rows, cols, mask, visit});
  }

  template <class V>
  void run_wavefront(Wavefront<V> kernel) {
    auto* const counters = reinterpret_cast<Index*>(counters_.get());
    // The tickets have a cache line to themselves.
    kernel.progress = {counters, counters + 16, tickets_};
    run(kernel);
    if (kernel.draws_tickets()) tickets_ += kernel.blocks();
  }

  /// The rows of a panel that fit the registers of the whole device.
  template <class Kernel>
  Index panel_capacity() const {
    return most_panel_blocks() * panel_threads * Kernel::rows_per_thread;
  }

  /// The blocks of a panel wait for each other, so they must all run at once. One block is fastest,
  /// then a cluster; a cooperative launch can have the whole device.
  template <class Kernel>
  void run_panel(Kernel kernel, Index rows) {
    constexpr Index rows_per_block = panel_threads * Kernel::rows_per_thread;
    const auto cluster_limit =
        std::min<Index>({stream_.cluster_limit(entry_of<Kernel>(), panel_threads), largest_cluster,
                         crossover::cluster_blocks});
    Launch launch{entry_of<Kernel>(), &kernel, ceil_div(rows, rows_per_block), panel_threads};
    const Index small_blocks = ceil_div(2 * rows, rows_per_block);
    if (small_blocks == 1 ||
        (rows > crossover::one_block_rows &&
         small_blocks <= std::min<Index>(cluster_limit, crossover::half_size_blocks))) {
      launch.blocks = small_blocks;
      launch.threads /= 2;
    }
    if (launch.blocks > cluster_limit) {
      launch.crew = Launch::Crew::cooperative;
      launch.blocks = std::min(launch.blocks, most_panel_blocks());
      kernel.board = next_board();
    } else if (launch.blocks > 1) {
      launch.crew = Launch::Crew::cluster;
    }
    stream_.launch(launch);
  }

 private:
  static constexpr std::size_t counter_bytes = (16 + most_tile_rows) * sizeof(Index);
  /// A QR panel may take three rounds for a column.
  static constexpr std::uint32_t most_rounds = 4 * warp_size;

  /// A block has a thread to listen to each other one.
  Index most_panel_blocks() const { return std::min(stream_.multiprocessors(), panel_threads); }

  std::size_t board_bytes() const {
    return Board::size(stream_.multiprocessors()) * sizeof(Packet);
  }

  Board next_board() {
    if (last_tag_ > std::numeric_limits<std::uint32_t>::max() - most_rounds) {
      stream_.clear(board_.get(), board_bytes());
      last_tag_ = 0;
    }
    return {reinterpret_cast<Packet*>(board_.get()),
            std::exchange(last_tag_, last_tag_ + most_rounds)};
  }

  Stream stream_;
  Memory scratch_;
  Memory counters_;
  Memory board_;
  Index tickets_ = 0;
  std::uint32_t last_tag_ = 0;
};

}  // namespace meshla::cuda

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "meshla/kernels.hpp"

namespace meshla {

/// A block of memory that frees itself, aligned to 64 bytes or more. Its contents start undefined.
using Memory = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

template <Scalar T>
class SparseKernels;

template <template <class> class Set>
using ForEachScalar =
    std::tuple<Set<float>*, Set<double>*, Set<std::complex<float>>*, Set<std::complex<double>>*>;

/// Work runs in the order in which it was queued, but possibly after the call has returned.
class Queue {
 public:
  virtual ~Queue() = default;

  template <Scalar T>
  Kernels<T>& kernels() {
    return *std::get<Kernels<T>*>(all_kernels());
  }

  template <Scalar T>
  SparseKernels<T>& sparse_kernels() {
    return *std::get<SparseKernels<T>*>(all_sparse_kernels());
  }

  /// Host to backend. The source may be reused once the call returns.
  template <class T>
  void upload(Input<T> from, View<T> to) {
    if (!to.empty()) upload_bytes(bytes_of<const std::byte>(from), bytes_of<std::byte>(to));
  }

  /// Backend to host. The data has arrived when the call returns.
  template <class T>
  void download(Input<T> from, View<T> to) {
    if (!to.empty()) download_bytes(bytes_of<const std::byte>(from), bytes_of<std::byte>(to));
  }

  /// Work queued here from now on starts after all the work that `other` holds now.
  virtual void wait_for(Queue& other) = 0;

  /// Returns when all queued work is done.
  virtual void finish() = 0;

 protected:
  using AllKernels = ForEachScalar<Kernels>;
  using AllSparseKernels = ForEachScalar<SparseKernels>;

  virtual AllKernels all_kernels() = 0;
  virtual AllSparseKernels all_sparse_kernels() = 0;
  virtual void upload_bytes(View<const std::byte> from, View<std::byte> to) = 0;
  virtual void download_bytes(View<const std::byte> from, View<std::byte> to) = 0;

 private:
  template <class Byte, class T>
  static View<Byte> bytes_of(View<T> a) {
    constexpr Index size = sizeof(T);
    return {reinterpret_cast<Byte*>(a.data()), a.rows() * size, a.cols(), a.ld() * size};
  }
};

/// What some work would take on the machine that a backend emulates. It is a model, not a
/// measurement.
struct Modelled {
  double seconds = 0;
  Index launches = 0;
  Index ldm_peak_bytes = 0;
  Index dma_bytes = 0;
  Index rma_bytes = 0;
};

/// One rank's memory and processors.
class Backend {
 public:
  using Facts = std::vector<std::pair<std::string, std::string>>;

  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// Names and values for people to read, such as the SIMD target.
  virtual Facts facts() const = 0;

  /// Whether the host, and so MPI, can read and write backend memory.
  virtual bool host_accessible() const = 0;
  /// Whether backend memory is CUDA's, which some MPIs can reach although the host cannot.
  virtual bool has_cuda_memory() const { return false; }

  /// These two throw a resource error when memory runs out.
  virtual Memory allocate(std::size_t bytes) = 0;
  /// Host memory that uploads and downloads are fastest with.
  virtual Memory allocate_staging(std::size_t bytes) = 0;

  /// Makes a block from `allocate` longer or shorter, if that can be done without a copy. The block
  /// keeps its contents, but perhaps not its address. No queued work may be using it.
  virtual bool try_resize(Memory& /*block*/, std::size_t /*bytes*/) { return false; }

  /// The bytes that can still be allocated and used, by all ranks with this `memory_pool` together.
  virtual std::size_t available_memory() const = 0;
  /// Equal on the ranks of a node that draw on the same memory.
  virtual int memory_pool() const = 0;

  /// The columns of a matrix are best started at multiples of this many bytes.
  virtual Index column_alignment() const { return 64; }

  /// Whether single-precision products that are queued from now on may round their operands to 11
  /// bits, where that is faster. They may not at first.
  virtual void allow_rough_products(bool /*allowed*/) {}

  /// For the work since the last call, if this backend emulates a machine.
  virtual std::optional<Modelled> take_modelled() { return std::nullopt; }

  virtual Queue& queue() = 0;
  /// For work on the critical path. It is `queue()` itself if that runs each call before returning.
  virtual Queue& priority_queue() = 0;
};

/// What a backend is told about the rank that it serves.
struct BackendOptions {
  int threads = 1;
  int rank_on_node = 0;
  /// The TOML file of the grid, which may also set the parameters of a model.
  std::string config{};
  /// A file for the modelled timeline.
  std::string trace{};
};

}  // namespace meshla

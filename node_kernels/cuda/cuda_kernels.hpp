#pragma once

#include <memory>
#include <tuple>

#include "meshla/kernels.hpp"
#include "node_kernels/cuda/stream.hpp"

namespace meshla::cuda {

class Launcher;

/// The kernels of one stream, in all four types.
class KernelSet {
 public:
  using All = std::tuple<Kernels<float>*, Kernels<double>*, Kernels<std::complex<float>>*,
                         Kernels<std::complex<double>>*>;

  explicit KernelSet(Stream stream);
  ~KernelSet();

  All all() const;
  Launcher& launcher() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace meshla::cuda

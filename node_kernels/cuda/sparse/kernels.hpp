#pragma once

#include <memory>

#include "meshla/backend.hpp"

namespace meshla::cuda {

class Launcher;

/// The sparse kernels of one stream, in all four types.
class SparseKernelSet {
 public:
  explicit SparseKernelSet(Launcher& launcher);
  ~SparseKernelSet();

  ForEachScalar<SparseKernels> all() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace meshla::cuda

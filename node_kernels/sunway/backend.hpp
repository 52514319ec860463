#pragma once

#include <memory>
#include <tuple>

#include "meshla/backend.hpp"
#include "node_kernels/host/synchronous_backend.hpp"
#include "node_kernels/sunway/mesh_kernels.hpp"
#include "node_kernels/sunway/sparse/mesh_sparse_kernels.hpp"

namespace meshla::sunway {

/// A rank as one core group: its main memory is the host's, and its kernels run on an emulated
/// mesh.
class MeshBackend final : public host::SynchronousBackend {
 public:
  explicit MeshBackend(const MeshOptions& options);

  std::string name() const override { return "sunway"; }
  Facts facts() const override;
  Index column_alignment() const override { return line_bytes; }
  std::optional<Modelled> take_modelled() override;

  Mesh& mesh() { return mesh_; }
  /// Of every panel from now on. Without one, each panel's is chosen by its shape.
  void force_partition(std::optional<Partition> partition) { partition_ = partition; }

 private:
  template <template <class> class Set>
  using OneOfEach =
      std::tuple<Set<float>, Set<double>, Set<std::complex<float>>, Set<std::complex<double>>>;

  AllKernels all_kernels() override;
  AllSparseKernels all_sparse_kernels() override;

  Mesh mesh_;
  std::optional<Partition> partition_;
  OneOfEach<MeshKernels> kernels_;
  OneOfEach<MeshSparseKernels> sparse_kernels_;
};

MeshOptions mesh_options(const BackendOptions& options);

}  // namespace meshla::sunway

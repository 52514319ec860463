#pragma once

#include "meshla/sparse_kernels.hpp"
#include "meshla/sunway/mesh.hpp"

namespace meshla::sunway {

/// Sparse products and the vector kernels of Krylov methods, on the mesh.
template <Scalar T>
class MeshSparseKernels final : public SparseKernels<T> {
 public:
  explicit MeshSparseKernels(Mesh& mesh) : mesh_(mesh) {}

  // product.cpp
  std::unique_ptr<SparseBlock<T>> analyse(const Pattern& pattern, Index samples) override;

  // vectors.cpp
  void gather(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override;
  void scatter_add(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override;
  void sweep(VectorShape shape, std::span<const Update<T>> updates, std::span<const Dot<T>> dots,
             T* sums) override;
  void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
               PerSample<T> beta, T* y) override;
  void inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                      PerSample<T> beta, T* y) override;

 private:
  Mesh& mesh_;
};

}  // namespace meshla::sunway

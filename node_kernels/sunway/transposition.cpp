#include "node_kernels/sunway/mesh_kernels.hpp"

namespace meshla::sunway {

template <Scalar T>
Index MeshKernels<T>::transposition_workspace(Index rows, Index cols, Index /*ld*/) const {
  return rows * cols * Index{sizeof(T)};
}

template <Scalar T>
void MeshKernels<T>::transpose_in_place(Op op, View<T> a, std::byte* workspace) {
  const View<T> result(reinterpret_cast<T*>(workspace), a.cols(), a.rows());
  copy(op, a, result, {});
  copy(Op::none, result, {a.data(), a.cols(), a.rows()}, {});
}

#define MESHLA_INSTANTIATE(T)                                                        \
  template Index MeshKernels<T>::transposition_workspace(Index, Index, Index) const; \
  template void MeshKernels<T>::transpose_in_place(Op, View<T>, std::byte*);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

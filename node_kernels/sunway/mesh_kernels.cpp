#include "node_kernels/sunway/mesh_kernels.hpp"

#include <bit>
#include <utility>

#include "node_kernels/sunway/kernels/cpe_blas.hpp"
#include "node_kernels/sunway/kernels/workspace.hpp"

namespace meshla::sunway {

template <Scalar T>
std::optional<MeshPanels<T>> MeshKernels<T>::panels_for(Factorization factorization, Index rows,
                                                        Index cols) const {
  const PanelShape shape{factorization, rows, cols, bytes_of<T>};
  const auto partition = partition_ ? partition_ : choose_partition(shape);
  if (!partition || !fits(shape, *partition)) return std::nullopt;
  return MeshPanels<T>{blas_.mesh, *partition};
}

/// Up to 256 columns are one panel if that fits. Otherwise a leaf has about 4096 entries on each
/// CPE, where a step's rank-1 update takes as long as its communication.
template <Scalar T>
Index MeshKernels<T>::leaf_width(Factorization factorization, Index rows, Index cols) const {
  const bool square = factorization == Factorization::cholesky;
  const auto balanced =
      static_cast<Index>(std::bit_floor(static_cast<std::size_t>(Index{4096} * mesh_size / rows)));
  Index width = square ? 512 : std::clamp<Index>(balanced, cols <= 256 ? 256 : 64, 512);
  while (width > 1 && !panels_for(factorization, square ? width : rows, std::min(width, cols))) {
    width /= 2;
  }
  return width;
}

template <Scalar T>
void MeshKernels<T>::lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) {
  if (a.empty()) return;
  const auto narrow = [&](View<T> panel, Pivots steps, Breakdown where) {
    const auto in_ldm = panels_for(Factorization::lu, panel.rows(), panel.cols());
    if (in_ldm) return in_ldm->lu(pivoting, panel, steps, where);
    CpeBlas<T>{blas_}.getf2(pivoting, panel, steps, where);
  };
  const Index width = leaf_width(Factorization::lu, a.rows(), pivots.count);
  recursive::lu<T>(*this, recursive::Leaf{width, narrow}, pivoting, a, pivots, breakdown);
}

template <Scalar T>
void MeshKernels<T>::cholesky(Uplo uplo, View<T> a, Breakdown breakdown) {
  if (a.empty()) return;
  const auto small = [&](View<T> block, Breakdown where) {
    const auto in_ldm = panels_for(Factorization::cholesky, block.rows(), block.cols()).value();
    if (uplo == Uplo::lower) return in_ldm.cholesky(block, where);
    const Workspace<T> lower(block.rows(), block.cols());
    copy(Op::adjoint, block, lower.view(), {});
    in_ldm.cholesky(lower.view(), where);
    copy(Op::adjoint, lower.view(), block, Mask::upper());
  };
  const Index width = leaf_width(Factorization::cholesky, a.rows(), a.cols());
  recursive::cholesky(*this, recursive::Leaf{width, small}, uplo, a, breakdown);
}

template <Scalar T>
void MeshKernels<T>::qr(View<T> v, View<T> r, View<T> t) {
  if (v.empty()) return;
  const auto narrow = [&](View<T> panel, View<T> triangle, View<T> factor) {
    const auto in_ldm = panels_for(Factorization::qr, panel.rows(), panel.cols());
    if (in_ldm) return in_ldm->qr(panel, triangle, factor);
    // Only a single column is ever too large.
    CpeBlas<T>{blas_}.geqr2(panel, factor);
    triangle(0, 0) = std::exchange(panel(0, 0), T(1));
  };
  const Index width = leaf_width(Factorization::qr, v.rows(), v.cols());
  recursive::qr(*this, recursive::Leaf{width, narrow}, v, r, t);
}

#define MESHLA_INSTANTIATE(T) template class MeshKernels<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

#pragma once

#include <optional>

#include "node_kernels/sunway/kernels/partition.hpp"

namespace meshla::sunway {

enum class Factorization { lu, cholesky, qr };

struct PanelShape {
  Factorization factorization;
  Index rows;
  Index cols;
  Index scalar_bytes;
};

/// Whether the panel and the room for its communication fit the scratchpads.
bool fits(const PanelShape& shape, Partition partition);

/// The partition that suits the shape, if any fits.
std::optional<Partition> choose_partition(const PanelShape& shape);

/// Each loads its panel into the scratchpads, factors it there and stores it, in one launch, and
/// does as its namesake in Kernels. The panel fits, is not empty, and has no more columns than
/// rows.
template <Scalar T>
struct MeshPanels {
  Mesh& mesh;
  Partition partition;

  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) const;
  /// In the lower triangle.
  void cholesky(View<T> a, Breakdown breakdown) const;
  void qr(View<T> v, View<T> r, View<T> t) const;
};

}  // namespace meshla::sunway

#pragma once

#include "dist/transfer.hpp"

namespace meshla {

/// Kernels::qr for a panel whose rows are distributed, or too many for the cache. Its columns are
/// replicated, and every rank of its process column gets r and t, which are contiguous.
template <Scalar T>
void factor_qr_panel(Lane& lane, const MatrixRef<T>& v, View<T> r, View<T> t);

/// The scalars of workspace that it takes, at most, for a panel of these rows and this width.
Index qr_panel_workspace(const Tuning& tuning, const Axis& rows, Index width);

}  // namespace meshla

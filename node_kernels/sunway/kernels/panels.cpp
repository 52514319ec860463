#include "node_kernels/sunway/kernels/panels.hpp"

#include "node_kernels/sunway/kernels/ldm_panel.hpp"
#include "node_kernels/sunway/kernels/reflector.hpp"

namespace meshla::sunway {
namespace {

/// LAPACK's getf2. Returns the first column with a zero pivot, if any.
template <Scalar T, Partition P>
std::optional<Index> factor_lu(LdmPanel<T, P>& a, Pivoting pivoting, Index* pivot_rows) {
  std::optional<Index> first_zero;
  for (Index j = 0; j < a.cols(); ++j) {
    const Range below{j + 1, a.rows()};
    const Range right{j + 1, a.cols()};
    const Candidate<T> pivot = pivoting == Pivoting::partial ? a.find_pivot({j, a.rows()}, j)
                                                             : Candidate<T>{a.entry(j, j), j};
    pivot_rows[j] = pivot.row;
    a.swap_rows(j, pivot.row);
    if (pivot.value != T(0)) a.divide(below, j, pivot.value);
    if (pivot.value == T(0) && !first_zero) first_zero = j;
    const auto u = a.row(j, right);
    a.rank1_update(below, right, a.column(below, j), u);
  }
  return first_zero;
}

/// LAPACK's potf2, in the lower triangle. Returns the column at which it had to stop, if any.
template <Scalar T, Partition P>
std::optional<Index> factor_cholesky(LdmPanel<T, P>& a) {
  for (Index j = 0; j < a.cols(); ++j) {
    a.add_to_column({j, a.rows()}, j, -1, {0, j}, a.row(j, {0, j}, Op::adjoint));
    const Real<T> pivot = std::real(a.entry(j, j));
    if (!(pivot > 0)) return j;
    const Real<T> root = a.scalars().square_root(pivot);
    a.set(j, j, root);
    a.divide({j + 1, a.rows()}, j, root);
  }
  return std::nullopt;
}

/// LAPACK's geqr2 and larft together: one set of inner products serves the update and `t`.
template <Scalar T, Partition P>
void factor_qr(LdmPanel<T, P>& a, LdmPanel<T, P>& t) {
  t.clear();
  for (Index j = 0; j < a.cols(); ++j) {
    const Range rows{j, a.rows()};
    const Range left{0, j};
    const Range right{j + 1, a.cols()};
    const Reflector<T> reflector = make_reflector<T>(a, j);
    a.set(j, j, 1);
    const auto v = a.column(rows, j);
    const auto products = a.inner_products(rows, v);
    a.rank1_update(rows, right, conjugate(reflector.tau), v, a.part(products, right));
    a.set(j, j, reflector.beta);
    t.add_to_column(left, j, -reflector.tau, left, a.part(products, left));
    t.set(j, j, reflector.tau);
  }
}

/// Moves the triangle from the top of `v` to `r`, and leaves the reflectors' ones and zeros there.
template <Scalar T>
void separate_r(Cpe& cpe, const Local<T>& space, Counter moved, View<T> v, View<T> r) {
  Tiles<T> tiles(cpe);
  for (Index j = cpe.id(); j < r.cols(); j += mesh_size) {
    const View<T> top = v.block({0, r.rows()}, {j, j + 1});
    cpe.dma_get(top, space.column(0), moved);
    cpe.wait_all(moved);
    tiles.copy(Op::none, space.column(0), space.column(1));
    tiles.fill(0, space.block({0, j}, {0, 1}));
    tiles.fill(1, space.block({j, j + 1}, {0, 1}));
    tiles.fill(0, space.block({j + 1, r.rows()}, {1, 2}));
    cpe.dma_put(space.column(0), top, moved);
    cpe.dma_put(space.column(1), r.col_block({j, j + 1}), moved);
    cpe.wait_all(moved);
  }
}

void record(Cpe& cpe, Breakdown breakdown, std::optional<Index> column) {
  if (cpe.id() != 0 || !column) return;
  const Local<Index> earlier = cpe.allocate<Index>(1);
  const Counter moved = cpe.counter();
  cpe.dma_get({breakdown.column, 1, 1}, earlier, moved);
  cpe.wait_all(moved);
  Index& first = cpe.write(earlier)(0, 0);
  first = std::min(first, breakdown.origin + *column);
  cpe.dma_put(earlier, {breakdown.column, 1, 1}, moved);
  cpe.wait_all(moved);
}

void store_pivots(Cpe& cpe, const Local<Index>& rows, Pivots pivots) {
  if (cpe.id() != 0) return;
  for (Index& row : std::span(cpe.write(rows).data(), rows.rows())) row += pivots.origin;
  const Counter moved = cpe.counter();
  cpe.dma_put(rows, {pivots.rows, rows.rows(), 1}, moved);
  cpe.wait_all(moved);
}

struct Footprint {
  /// Half of the mailboxes: all that one step of the factorization opens.
  Index mail_bytes;
  Index total_bytes;
};

Footprint footprint(const PanelShape& shape, Partition partition) {
  const Index size = shape.scalar_bytes;
  const Index rows = Deal::rows(partition, shape.rows, size, 0).largest_size();
  const Index cols = Deal::cols(partition, shape.cols, 0).largest_size();
  const Index square_rows = Deal::rows(partition, shape.cols, size, 0).largest_size();
  const bool lu = shape.factorization == Factorization::lu;
  const bool qr = shape.factorization == Factorization::qr;

  const Index column_sums = qr ? (is_2d(partition) ? 1 : 2) * mesh_side * cols : 0;
  const Index row_sums = is_2d(partition) && !lu ? mesh_side * square_rows : 0;
  const Index step = 3 * cols + (is_2d(partition) ? rows : 0) + column_sums + row_sums;
  const Index mail = std::max<Index>(step * size + 2048, 8192);
  const Index extra =
      qr ? (square_rows * cols + 2 * shape.cols) * size : shape.cols * bytes_of<Index>;
  return {mail, rows * cols * size + extra + 2 * mail};
}

/// Launches body(cpe, mailboxes, panel), with `a` loaded into the panel.
template <Scalar T, class Body>
void launch_on_panel(const MeshPanels<T>& on, Factorization factorization, View<T> a, Body body) {
  constexpr std::array names{"LU panel", "Cholesky panel", "QR panel"};
  const Index mail_bytes =
      footprint({factorization, a.rows(), a.cols(), bytes_of<T>}, on.partition).mail_bytes;
  const auto launch = [&]<Partition P>() {
    on.mesh.launch(names[static_cast<std::size_t>(factorization)], [&](Cpe& cpe) {
      Mailboxes mail(cpe, mail_bytes);
      LdmPanel<T, P> panel(cpe, mail, a.rows(), a.cols());
      panel.load(a);
      body(cpe, mail, panel);
      mail.close();
    });
  };
  switch (on.partition) {
    case Partition::row_blocks:
      return launch.template operator()<Partition::row_blocks>();
    case Partition::row_cyclic:
      return launch.template operator()<Partition::row_cyclic>();
    case Partition::blocks_2d:
      return launch.template operator()<Partition::blocks_2d>();
    case Partition::cyclic_2d:
      return launch.template operator()<Partition::cyclic_2d>();
  }
}

}  // namespace

bool fits(const PanelShape& shape, Partition partition) {
  return footprint(shape, partition).total_bytes <= ldm_budget;
}

std::optional<Partition> choose_partition(const PanelShape& shape) {
  // In two dimensions, rows and sums are eight times shorter and DMA blocks eight times longer. Row
  // blocks never send a column, which wins once their DMA blocks are long too. Dealing cyclically
  // balances the work, but loads in short blocks: that pays only for the heavy steps of a square
  // QR.
  Partition preferred = Partition::blocks_2d;
  if (shape.rows * shape.scalar_bytes >= mesh_size * long_block_bytes / 2) {
    preferred = Partition::row_blocks;
  } else if (shape.factorization == Factorization::qr && shape.cols >= 128 &&
             2 * shape.rows <= 3 * shape.cols) {
    preferred = Partition::cyclic_2d;
  }
  for (const Partition partition : {preferred, Partition::blocks_2d, Partition::row_blocks}) {
    if (fits(shape, partition)) return partition;
  }
  return std::nullopt;
}

template <Scalar T>
void MeshPanels<T>::lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) const {
  launch_on_panel(*this, Factorization::lu, a, [&](Cpe& cpe, Mailboxes& /*mail*/, auto& panel) {
    const Local<Index> pivot_rows = cpe.allocate<Index>(a.cols());
    record(cpe, breakdown, factor_lu(panel, pivoting, cpe.write(pivot_rows).data()));
    store_pivots(cpe, pivot_rows, pivots);
    panel.store(a);
  });
}

template <Scalar T>
void MeshPanels<T>::cholesky(View<T> a, Breakdown breakdown) const {
  launch_on_panel(*this, Factorization::cholesky, a,
                  [&](Cpe& cpe, Mailboxes& /*mail*/, auto& panel) {
                    record(cpe, breakdown, factor_cholesky(panel));
                    panel.store(a);
                  });
}

template <Scalar T>
void MeshPanels<T>::qr(View<T> v, View<T> r, View<T> t) const {
  launch_on_panel(*this, Factorization::qr, v,
                  [&]<class Panel>(Cpe& cpe, Mailboxes& mail, Panel& panel) {
                    Panel factor(cpe, mail, t.rows(), t.cols());
                    const Local<T> two_columns = cpe.allocate<T>(r.rows(), 2);
                    const Counter moved = cpe.counter();
                    factor_qr(panel, factor);
                    panel.store(v);
                    factor.store(t);
                    cpe.barrier(Scope::mesh);
                    separate_r(cpe, two_columns, moved, v, r);
                  });
}

#define MESHLA_INSTANTIATE(T) template struct MeshPanels<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

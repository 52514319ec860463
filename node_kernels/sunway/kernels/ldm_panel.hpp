#pragma once

#include "node_kernels/sunway/kernels/mailboxes.hpp"
#include "node_kernels/sunway/kernels/partition.hpp"

namespace meshla::sunway {

/// A panel that lives in the 64 scratchpads, after Ma et al., "An Optimized Framework for Matrix
/// Factorization on the New Sunway Many-core Platform" (ACM TACO 20(2), 2023).
///
/// Every CPE calls each operation, with the same arguments in the panel's own indices, and the
/// operation does whatever communication it needs. A vector is a Local that holds the entries for
/// this CPE's rows, or for its columns, of some range; it lasts for one step of a factorization.
template <Scalar T, Partition P>
class LdmPanel {
 public:
  using Vector = Local<T>;

  LdmPanel(Cpe& cpe, Mailboxes& mail, Index rows, Index cols)
      : cpe_(cpe),
        mail_(mail),
        tiles_(cpe),
        rows_(Deal::rows(P, rows, bytes_of<T>, cpe.id())),
        cols_(Deal::cols(P, cols, cpe.id())),
        most_rows_(rows_.largest_size()),
        most_cols_(cols_.largest_size()),
        tile_(
            cpe.allocate<T>(most_rows_, most_cols_).shaped(rows_.local_size(), cols_.local_size())),
        moved_(cpe.counter()) {}

  Index rows() const { return rows_.size(); }
  Index cols() const { return cols_.size(); }
  /// For arithmetic on scalars, which every CPE repeats.
  Tiles<T>& scalars() { return tiles_; }

  void load(View<T> a) {
    for_each_transfer(a,
                      [&](View<T> memory, Vector local) { cpe_.dma_get(memory, local, moved_); });
  }
  void store(View<T> a) {
    for_each_transfer(a,
                      [&](View<T> memory, Vector local) { cpe_.dma_put(local, memory, moved_); });
  }
  void clear() { tiles_.fill(0, tile_); }

  T entry(Index i, Index j) {
    return from_one<T>(cpe_at(rows_.owner(i), cols_.owner(j)), [&] {
      return cpe_.read(block({i, i + 1}, {j, j + 1}))(0, 0);
    });
  }
  void set(Index i, Index j, T value) { tiles_.fill(value, block({i, i + 1}, {j, j + 1})); }

  /// The entry of largest size in some rows of column j.
  Candidate<T> find_pivot(Range rows, Index j) {
    const auto mine = [&] {
      Candidate<T> best = tiles_.largest(block(rows, {j, j + 1}));
      if (best.row != best.none) best.row = rows_.global(rows_.local(rows.begin) + best.row);
      return best;
    };
    return over_column<Candidate<T>>(j, mine, [&](const auto& all) { return tiles_.best(all); });
  }

  Real<T> norm(Range rows, Index j) {
    return over_column<Real<T>>(
        j,
        [&] {
          return tiles_.norm(block(rows, {j, j + 1}));
        },
        [&](const auto& all) { return Tiles<Real<T>>(cpe_).norm(all); });
  }

  void divide(Range rows, Index j, T divisor) {
    if (cols_.owns(j)) tiles_.divide(block(rows, {j, j + 1}), divisor);
  }

  void swap_rows(Index i, Index k) {
    if (i == k) return;
    const Mailbox<T> box = mail_.open<T>(2 * most_cols_);
    if (!rows_.owns(i)) std::swap(i, k);
    if (!rows_.owns(i)) return;
    const Local<T> both = box.space.shaped(tile_.cols(), 2);
    tiles_.copy(Op::transpose, tile_.row(rows_.local(i)), both.column(0));
    if (rows_.owns(k)) {
      tiles_.copy(Op::transpose, tile_.row(rows_.local(k)), both.column(1));
      tiles_.copy(Op::transpose, both.column(0), tile_.row(rows_.local(k)));
    } else {
      mail_.exchange(cpe_at(rows_.owner(k), cols_.self()), box, both.column(0), both.column(1));
    }
    tiles_.copy(Op::transpose, both.column(1), tile_.row(rows_.local(i)));
  }

  /// Part of row i, as the column that `op` makes of it.
  Vector row(Index i, Range cols, Op op = Op::transpose) {
    const Mailbox<T> box = mail_.open<T>(most_cols_);
    const Vector y = box.space.shaped(cols_.local(cols).size());
    if (y.empty()) return y;
    const bool mine = rows_.owns(i);
    if (mine) tiles_.copy(op, block({i, i + 1}, cols), y);
    mail_.broadcast(down, mine, box, y);
    return y;
  }

  Vector column(Range rows, Index j) {
    if (!is_2d(P)) return block(rows, {j, j + 1});
    const Mailbox<T> box = mail_.open<T>(most_rows_);
    const Vector x = box.space.shaped(rows_.local(rows).size());
    if (x.empty()) return x;
    const bool mine = cols_.owns(j);
    if (mine) tiles_.copy(Op::none, block(rows, {j, j + 1}), x);
    mail_.broadcast(Scope::row, mine, box, x);
    return x;
  }

  /// The part of a vector over all columns that belongs to `cols`.
  Vector part(const Vector& y, Range cols) const { return y.row_block(cols_.local(cols)); }

  /// A(rows, cols) -= x y^T
  void rank1_update(Range rows, Range cols, const Vector& x, const Vector& y) {
    tiles_.subtract_outer_product(x, y, block(rows, cols));
  }

  /// A(rows, cols) -= alpha x y^H
  void rank1_update(Range rows, Range cols, T alpha, const Vector& x, const Vector& y) {
    tiles_.gemm(-alpha, Op::none, x, Op::adjoint, y, 1, block(rows, cols));
  }

  /// A(rows, all)^H x
  Vector inner_products(Range rows, const Vector& x) {
    const Index count = tile_.cols();
    const auto own_terms = [&](Vector sums) {
      tiles_.gemm(1, Op::adjoint, block(rows, {0, cols()}), Op::none, x, 0, sums);
    };
    // Sums go eight at a time: along the mesh rows first, if those too share their columns.
    Local<T> terms;
    const auto sum_of_terms = [&](Vector sums) { tiles_.sum_columns(terms, sums); };
    if (is_2d(P)) {
      terms = gather(Scope::column, 0, true, most_cols_, count, own_terms);
    } else {
      terms = gather(Scope::row, 0, true, most_cols_, count, own_terms);
      terms = gather(Scope::column, 0, cpe_.col() == 0, most_cols_, count, sum_of_terms);
    }
    const Mailbox<T> box = mail_.open<T>(most_cols_);
    const Vector y = box.space.shaped(count);
    if (rows_.self() == 0) sum_of_terms(y);
    mail_.broadcast(down, rows_.self() == 0, box, y);
    return y;
  }

  /// A(rows, j) += alpha A(rows, cols) y
  void add_to_column(Range rows, Index j, T alpha, Range cols, const Vector& y) {
    const Vector target = block(rows, {j, j + 1});
    if (!is_2d(P)) return tiles_.gemm(alpha, Op::none, block(rows, cols), Op::none, y, 1, target);
    const Local<T> terms = gather(
        Scope::row, cols_.owner(j), target.rows() > 0, most_rows_, target.rows(), [&](Vector sums) {
          tiles_.gemm(alpha, Op::none, block(rows, cols), Op::none, y, 0, sums);
          if (cols_.owns(j)) tiles_.add(1, target, 1, sums);
        });
    if (cols_.owns(j)) tiles_.sum_columns(terms, target);
  }

 private:
  static constexpr int process_cols = is_2d(P) ? mesh_side : 1;
  static constexpr int process_rows = mesh_size / process_cols;
  /// The CPEs that have the same columns.
  static constexpr Scope down = is_2d(P) ? Scope::column : Scope::mesh;

  static int cpe_at(int process_row, int process_col) {
    return process_row * process_cols + process_col;
  }

  Local<T> block(Range rows, Range cols) const {
    return tile_.block(rows_.local(rows), cols_.local(cols));
  }

  /// What `compute` returns on the root, on every CPE.
  template <class Value, class Compute>
  Value from_one(int root, Compute compute) {
    const Mailbox<Value> box = mail_.open<Value>(1);
    if (cpe_.id() == root) cpe_.write(box.space)(0, 0) = compute();
    mail_.broadcast(Scope::mesh, cpe_.id() == root, box, box.space);
    return cpe_.read(box.space)(0, 0);
  }

  /// Combines a value from each CPE that has a part of column j. Every CPE gets the result.
  template <class Value, class Own, class Combine>
  Value over_column(Index j, Own own, Combine combine) {
    const Mailbox<Value> box = mail_.open<Value>(process_rows);
    const int root = cpe_at(0, cols_.owner(j));
    if (cols_.owns(j)) {
      cpe_.write(box.space.row(rows_.self()))(0, 0) = own();
      mail_.gather(root, process_rows, box, box.space.row(rows_.self()));
    }
    return from_one<Value>(root, [&] { return combine(box.space); });
  }

  /// Has each CPE of a mesh row or column `write` a vector, and returns them as the columns of an
  /// array, which only the one at place `root` may read.
  template <class Write>
  Local<T> gather(Scope scope, int root, bool takes_part, Index capacity, Index length,
                  Write write) {
    const Mailbox<T> box = mail_.open<T>(mesh_side * capacity);
    const Local<T> all = box.space.shaped(length, mesh_side);
    if (!takes_part) return all;
    const bool along_row = scope == Scope::row;
    const Vector mine = all.column(along_row ? cpe_.col() : cpe_.row());
    write(mine);
    mail_.gather(along_row ? cpe_.row() * mesh_side + root : root * mesh_side + cpe_.col(),
                 mesh_side, box, mine);
    return all;
  }

  /// DMA has a stride in main memory only, so a cyclic tile takes a transfer for each column.
  template <class Start>
  void for_each_transfer(View<T> a, Start start) {
    if (tile_.empty()) return;
    const auto corner = [&](Index i, Index j) { return &a(rows_.global(i), cols_.global(j)); };
    if (!is_cyclic(P)) start({corner(0, 0), tile_.rows(), tile_.cols(), a.ld()}, tile_);
    const Index height = rows_.block();
    const Range whole{0, tile_.rows() / height * height};
    const Range rest{whole.end, tile_.rows()};
    for (Index j = 0; is_cyclic(P) && j < tile_.cols(); ++j) {
      if (!whole.empty()) {
        start({corner(0, j), height, whole.end / height, height * process_rows},
              tile_.block(whole, {j, j + 1}));
      }
      if (!rest.empty())
        start({corner(rest.begin, j), rest.size(), 1}, tile_.block(rest, {j, j + 1}));
    }
    cpe_.wait_all(moved_);
  }

  Cpe& cpe_;
  Mailboxes& mail_;
  Tiles<T> tiles_;
  Deal rows_;
  Deal cols_;
  Index most_rows_;
  Index most_cols_;
  Local<T> tile_;
  Counter moved_;
};

}  // namespace meshla::sunway

#pragma once

#include "dist/factor/courier.hpp"
#include "dist/factor/steps.hpp"
#include "dist/transfer.hpp"

namespace meshla {

/// The columns of one step, on their way from the process column that
/// factors them to all the others. One object serves step after step.
///
/// It belongs to op(a), so that a block row of `a` can be a panel too.
template <Scalar T>
class Panel {
 public:
  /// Room for `extras` square blocks, as wide as the panel, that travel with it.
  Panel(const MatrixRef<T>& a, Op op, Course course, Index width, Index extras)
      : a_(a),
        op_(op),
        course_(course),
        extras_(extras),
        entries_(a),
        courier_(a.grid().state(), columns().over(), bytes(a, op, width, extras)) {}

  /// The workspace that one panel takes. It is the same on every rank.
  static Index bytes(const MatrixRef<T>& a, Op op, Index width, Index extras) {
    const Axis& rows = op == Op::none ? a.row_axis() : a.col_axis();
    const bool never_moves = op == Op::none && a.col_axis().processes() == 1;
    const Index height = never_moves ? 0 : padded_ld<T>(a.grid(), rows.largest_local_size());
    return (height + extras * width) * width * Index{sizeof(T)} + width * Index{sizeof(Index)} +
           2048;
  }

  /// Takes up the panel of `step`. If this returns true, the caller is to factor it.
  bool collect(Lane& lane, const Step& step) {
    courier_.open(step.owner);
    step_ = step;
    const MatrixRef<T> home = this->home();
    const Axis& rows = op_ == Op::none ? home.row_axis() : home.col_axis();
    entries_ = {a_.grid(), rows, Axis::replicated(width()),
                owned() && in_place() ? home.local() : in_buffer(rows.local_size())};
    if (!in_place()) {
      const View<T> arriving = entries_.local().col_block({0, owned() ? width() : 0});
      transfer(lane, home, {a_.grid(), rows, columns().all_on(step.owner, width()), arriving}, op_);
    }
    return owned();
  }

  /// Starts to broadcast the panel, its extras and `more`, a contiguous view.
  void share(Lane& lane, View<Index> more = {}) {
    if (columns().processes() == 1) return;
    const Range later = course_.after(range(), columns().size());
    const bool wanted = !owner_holds(range()) || (!later.empty() && !owner_holds(later));
    const View<T> sent = in_buffer(wanted ? entries_.local().rows() : 0);
    if (wanted && owned() && in_place()) {
      lane.kernels<T>().copy(Op::none, entries_.local(), sent, {});
    }
    const Index size = extras_size() + (sent.empty() ? 0 : sent.ld() * sent.cols());
    courier_.send(lane, size * Index{sizeof(T)}, more);
  }

  Courier& courier() { return courier_; }

  /// Each rank keeps the part that is its own in the matrix.
  void store(Lane& lane) const {
    if (!in_place()) transfer(lane, entries_, home(), op_);
  }

  Range range() const { return step_.columns; }
  Index width() const { return step_.columns.size(); }
  /// With rows as in op(a), and columns replicated.
  const MatrixRef<T>& entries() const { return entries_; }
  View<T> extra(Index which) const {
    return {first() + which * width() * width(), width(), width()};
  }

 private:
  bool owner_holds(Range range) const {
    return columns().owner(range.begin) == step_.owner &&
           columns().block_end(range.begin) >= range.end;
  }
  /// Whether the owner works on the panel where it lies in the matrix.
  bool in_place() const { return op_ == Op::none && owner_holds(step_.columns); }
  View<T> in_buffer(Index height) const {
    return {first() + extras_size(), height, width(), padded_ld<T>(a_.grid(), height)};
  }

  const Axis& columns() const { return op_ == Op::none ? a_.col_axis() : a_.row_axis(); }
  bool owned() const { return columns().self() == step_.owner; }
  MatrixRef<T> home() const {
    return op_block(op_, a_, course_.rows_of(range(), op_rows(op_, a_)), step_.columns);
  }
  T* first() const { return reinterpret_cast<T*>(courier_.buffer()); }
  Index extras_size() const { return round_up(extras_ * width() * width(), 16); }

  MatrixRef<T> a_;
  Op op_;
  Course course_;
  Index extras_;
  Step step_{};
  MatrixRef<T> entries_;
  Courier courier_;
};

}  // namespace meshla

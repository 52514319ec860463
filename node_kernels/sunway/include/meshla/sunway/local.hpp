#pragma once

#include "meshla/view.hpp"

namespace meshla::sunway {

/// Bytes of a scratchpad: `count` runs, `step` apart, in a buffer that spans `buffer`.
struct Region {
  Index offset = 0;
  Index run = 0;
  Index count = 0;
  Index step = 0;
  Range buffer{};

  constexpr bool empty() const { return run == 0 || count == 0; }
  constexpr Range envelope() const {
    return {offset, empty() ? offset : offset + (count - 1) * step + run};
  }
};

/// A column-major array in a CPE's scratchpad (LDM). It is only an address: Cpe::read, Cpe::write
/// and the tile primitives reach its entries. CPEs that allocate alike get the same addresses, so
/// it also names the same place in another CPE.
template <class T>
class Local {
 public:
  constexpr Local() = default;

  constexpr Index rows() const { return rows_; }
  constexpr Index cols() const { return cols_; }
  constexpr Index ld() const { return ld_; }
  constexpr Index size() const { return rows_ * cols_; }
  constexpr bool empty() const { return rows_ == 0 || cols_ == 0; }

  constexpr Local block(Range rows, Range cols) const {
    return {offset_ + (rows.begin + cols.begin * ld_) * bytes, rows.size(), cols.size(), ld_,
            buffer_};
  }
  constexpr Local row_block(Range rows) const { return block(rows, {0, cols_}); }
  constexpr Local col_block(Range cols) const { return block({0, rows_}, cols); }
  constexpr Local column(Index j) const { return col_block({j, j + 1}); }
  constexpr Local row(Index i) const { return row_block({i, i + 1}); }

  /// A contiguous array that starts `skip` elements after this one.
  constexpr Local shaped(Index rows, Index cols = 1, Index skip = 0) const {
    return {offset_ + skip * bytes, rows, cols, std::max<Index>(rows, 1), buffer_};
  }
  /// The same, for elements of another type.
  template <class Other>
  constexpr Local<Other> as(Index rows, Index cols = 1) const {
    return {offset_, rows, cols, std::max<Index>(rows, 1), buffer_};
  }

  constexpr Region region() const { return {offset_, rows_ * bytes, cols_, ld_ * bytes, buffer_}; }

 private:
  friend class Cpe;
  template <class>
  friend class Local;
  static constexpr Index bytes = sizeof(T);

  constexpr Local(Index offset, Index rows, Index cols, Index ld, Range buffer)
      : offset_(offset), rows_(rows), cols_(cols), ld_(ld), buffer_(buffer) {}

  Index offset_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  Index ld_ = 1;
  Range buffer_{};
};

}  // namespace meshla::sunway

#pragma once

#include <cstdint>

#include "meshla/sunway/mesh.hpp"
#include "meshla/sunway/tiles.hpp"

// How kernels cut their work to suit the LDM and DMA.
namespace meshla::sunway {

/// What a kernel's arrays may take: the LDM beside the data cache, less room for counters and
/// padding.
inline constexpr Index ldm_budget = Index{223} * 1024;

/// A put that starts or ends inside a line of this many bytes is much slower.
inline constexpr Index line_bytes = 128;
/// Gets are fastest in blocks of at least this many bytes.
inline constexpr Index long_block_bytes = 2048;

template <class T>
inline constexpr Index bytes_of = sizeof(T);

template <class T>
inline constexpr Index line_length = line_bytes / bytes_of<T>;

/// Consecutive pieces of `length`, of which the first is short by `phase`.
struct Cuts {
  Index size = 0;
  Index length = 1;
  Index phase = 0;

  Index count() const { return size == 0 ? 0 : ceil_div(size + phase, length); }
  Range pieces(Range which) const {
    const auto cut = [&](Index i) { return std::clamp<Index>(i * length - phase, 0, size); };
    return {cut(which.begin), cut(which.end)};
  }
  Range piece(Index i) const { return pieces({i, i + 1}); }
};

/// How far into a line all columns of `a` start, or 0 if they differ.
template <class T>
Index phase_of(View<T> a) {
  if (a.cols() > 1 && a.ld() % line_length<T> != 0) return 0;
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(a.data()) % line_bytes) / bytes_of<T>;
}

/// Cuts the rows of `a` where lines start, if `length` allows that.
template <class T>
Cuts cut_rows(View<T> a, Index length) {
  return {a.rows(), length, length % line_length<T> == 0 && length < a.rows() ? phase_of(a) : 0};
}

/// Part `i` of `parts` nearly equal ones. Earlier parts are filled first.
constexpr Range slice(Index size, Index i, Index parts) {
  return {ceil_div(size * i, parts), ceil_div(size * (i + 1), parts)};
}

constexpr Range shifted(Range range, Index by) { return {range.begin + by, range.end + by}; }

/// How much of a block of a view lies inside a mask.
enum class Cover { none, part, all };

constexpr Cover cover(const Mask& mask, Range rows, Range cols) {
  if (rows.empty() || cols.empty()) return Cover::none;
  const Range first = intersect(rows, mask.rows_in_column(cols.begin, rows.end));
  const Range last = mask.rows_in_column(cols.end - 1, rows.end);
  if (first == rows && intersect(rows, last) == rows) return Cover::all;
  return last.end <= first.begin ? Cover::none : Cover::part;
}

/// Starts to load `from` into the start of `space`, and returns the array that it will be.
template <class T>
Local<T> load(Cpe& cpe, Input<T> from, const Local<T>& space, Counter done,
              Where where = Where::here()) {
  const Local<T> tile = space.shaped(from.rows(), from.cols());
  if (!tile.empty()) cpe.dma_get(from, tile, done, where);
  return tile;
}

}  // namespace meshla::sunway

#pragma once

#include "node_kernels/cuda/device/sparse_rows.hpp"

namespace meshla::cuda {

/// Neighbours in memory that one load fetches.
template <class Item, int Count>
struct alignas(sizeof(Item) * Count) Bundle {
  Item of[Count];
};

/// A sheet as a warp reads it.
template <class V>
struct OpenSheet {
  SheetForm form;
  LocalIndex origin;
  const std::uint16_t* rows;
  const V* values;
  /// How far past the origin the indices count from, for this lane's row of each block.
  Bundle<std::uint16_t, SheetForm::blocks> anchors{};
};

/// `Depth` tiles from each block of a sheet, and the entries of x that they meet. A lane holds
/// entry (lane / 4, lane % 4) of each.
template <class V, int Depth>
class Tiles {
  static constexpr int blocks = SheetForm::blocks;

 public:
  /// From entry `first` of the strands on. All loads of one kind start before any is used.
  MESHLA_DEVICE Tiles(const OpenSheet<V>& sheet, int first, const V* x) {
    const SheetForm& form = sheet.form;
    for_each_tile(form, first, [&](int t, int start, bool exists) {
      MESHLA_UNROLL
      for (int half = 0; half < 2; ++half) {
        const auto* const all = reinterpret_cast<const Bundle<V, 2>*>(sheet.values);
        const auto two = load_once(all + form.value_slot(start, half, g(), q()), exists);
        a_[t][2 * half] = two.of[0];
        a_[t][2 * half + 1] = two.of[1];
      }
    });
    if (form.narrow) {
      gather<std::int16_t>(sheet, first, x);
    } else {
      gather<std::int32_t>(sheet, first, x);
    }
  }

  MESHLA_DEVICE V product(int block) const { return a_[0][block] * x_[0][block]; }

  /// Over this lane's own strand, of the entries that `count`. Both factors of the others are
  /// cleared, or an infinity in one row of a pair would spoil the other.
  MESHLA_DEVICE V sum(bool counts = true) const {
    V terms[blocks] = {};
    MESHLA_UNROLL
    for (int b = 0; b < blocks; ++b) {
      if constexpr (std::is_same_v<V, double>) {
        // The diagonal of the product has the sums of the tile's rows.
        double c[2] = {};
        MESHLA_UNROLL
        for (int t = 0; t < Depth; ++t) mma(c, counts ? a_[t][b] : 0, counts ? x_[t][b] : 0);
        if (q() == g() / 2) terms[b] = g() % 2 == 0 ? c[0] : c[1];
      } else {
        MESHLA_UNROLL
        for (int t = 0; t < Depth; ++t) {
          if (counts) terms[b] = multiply_add(a_[t][b], x_[t][b], terms[b]);
        }
      }
    }
    // Lane q of each four ends with their sum for block q.
    const auto trade = [&](V lower, V upper, int bit) {
      const bool is_upper = (q() & bit) != 0;
      return (is_upper ? upper : lower) + shuffle(is_upper ? lower : upper, lane_index() ^ bit);
    };
    const V first_two = trade(terms[0], terms[1], 1);
    const V last_two = trade(terms[2], terms[3], 1);
    return trade(first_two, last_two, 2);
  }

 private:
  static MESHLA_DEVICE int g() { return lane_index() >> 2; }
  static MESHLA_DEVICE int q() { return lane_index() & 3; }

  /// Calls visit(tile, its first entry, whether this lane has an entry in it).
  template <class Visit>
  static MESHLA_DEVICE void for_each_tile(const SheetForm& form, int first, Visit visit) {
    MESHLA_UNROLL
    for (int t = 0; t < Depth; ++t) {
      const int start = first + t * SheetForm::tile_width;
      visit(t, start, start + q() < form.width);
    }
  }

  template <class Stored>
  MESHLA_DEVICE void gather(const OpenSheet<V>& sheet, int first, const V* x) {
    using Indices = Bundle<Stored, blocks>;
    const auto* const all = reinterpret_cast<const Indices*>(sheet.rows + sheet.form.rows());
    Indices found[Depth];
    for_each_tile(sheet.form, first, [&](int t, int start, bool exists) {
      found[t] = load_once(all + sheet.form.index_slot(start, g(), q()), exists);
    });
    for_each_tile(sheet.form, first, [&](int t, int /*start*/, bool exists) {
      MESHLA_UNROLL
      for (int b = 0; b < blocks; ++b) {
        const int index = found[t].of[b];
        x_[t][b] = exists && index != SheetForm::padding<Stored>
                       ? x[sheet.origin + index + sheet.anchors.of[b]]
                       : V{};
      }
    });
  }

  V a_[Depth][blocks];
  V x_[Depth][blocks];
};

/// The sparse product of one sample, with a warp for each sheet. In double precision the tensor
/// cores sum the tiles, and otherwise ordinary lanes do.
template <class V>
struct MultiplySheets {
  static constexpr int threads = ensemble_threads;
  static constexpr int resident_blocks = 3;
  static constexpr int depth = sizeof(V) > 8 ? 1 : 2;
  using Shared = BlockSum<V>;
  using Task = Sheet;

  const Sheet* sheets;
  Index count;
  Index parts;
  const std::uint16_t* words;
  const V* values;
  SparseOperands<V> operands;
  Index grid = 0;

  Index wanted_threads() const { return count * warp_size; }
  Index blocks() const { return grid; }

  MESHLA_DEVICE void operator()(Shared& shared) const {
    constexpr unsigned warps = threads / warp_size;
    const unsigned stride = block_count() * warps;
    // The next sheet is on its way while this one is multiplied, with one word in each lane.
    const auto fetch = [&](unsigned task) {
      return load_once(reinterpret_cast<const std::uint32_t*>(sheets + task) + (lane_index() & 3),
                       task < count);
    };
    V probe{};
    for (unsigned task = block_index() * warps + warp_index(), next = fetch(task); task < count;
         task += stride) {
      OpenSheet<V> sheet = open({shuffle(next, 0), shuffle(next, 1),
                                 static_cast<LocalIndex>(shuffle(next, 2)), shuffle(next, 3)});
      next = fetch(task + stride);
      if (sheet.form.kind >= SheetForm::pairs) {
        multiply_pieces(sheet, probe);
      } else {
        multiply_rows(sheet, task, probe);
      }
    }
    operands.leave_probe(shared, probe);
  }

  MESHLA_DEVICE OpenSheet<V> open(Sheet sheet) const {
    return {SheetForm::unpacked(sheet.form), sheet.origin,
            words + Index{sheet.words} * Sheet::word_alignment,
            values + Index{sheet.values} * SheetForm::strands};
  }

  MESHLA_DEVICE void finish(const OpenSheet<V>& sheet, int row, V sum, V& probe) const {
    if (row != SheetForm::no_row) operands.finish(sheet.origin + row, sum, probe);
  }

  MESHLA_DEVICE void multiply_rows(OpenSheet<V>& sheet, unsigned task, V& probe) const {
    const int lane = lane_index();
    int own_row = sheet.rows[lane];
    const auto* const by_blocks = reinterpret_cast<const Bundle<std::uint16_t, 4>*>(sheet.rows);
    sheet.anchors = load_once(by_blocks + (lane >> 2), sheet.form.from_diagonal);
    V sum{};
    for (int first = 0; first < sheet.form.width; first += depth * SheetForm::tile_width) {
      sum = sum + Tiles<V, depth>(sheet, first, operands.x).sum();
    }
    // A row is spread over the blocks first, and then within them.
    for (int level = 0; level < sheet.form.spread; ++level) {
      const int apart = level < 2 ? 2 >> level : 64 >> level;
      sum = sum + shuffle(sum, lane ^ apart);
      if ((lane & apart) != 0) own_row = SheetForm::no_row;
    }
    if (task >= parts) return finish(sheet, own_row, sum, probe);
    if (lane == 0) operands.parts[task] = sum;
  }

  MESHLA_DEVICE void multiply_pieces(const OpenSheet<V>& sheet, V& probe) const {
    const bool paired = sheet.form.kind == SheetForm::pairs;
    int rows[4];
    MESHLA_UNROLL
    for (int k = 0; k < 4; ++k) {
      rows[k] = paired && k >= 2 ? SheetForm::no_row : sheet.rows[k * warp_size + lane_index()];
    }
    const Tiles<V, 1> tiles(sheet, 0, operands.x);
    const bool in_first = lane_index() % 4 < sheet.form.split;
    MESHLA_UNROLL
    for (int k = 0; k < 4; ++k) {
      const V sum = paired && k < 2 ? tiles.sum(in_first == (k == 0)) : tiles.product(k);
      finish(sheet, rows[k], sum, probe);
    }
  }
};

}  // namespace meshla::cuda

#pragma once

#include "node_kernels/cuda/device/number.hpp"

namespace meshla::cuda {

/// A matrix with any two strides, so that one kernel serves all sides, triangles and ops.
template <class V>
struct Strided {
  V* data;
  Index rows;
  Index cols;
  Index down;
  Index across;
  bool conjugates = false;

  /// op(a). The kernels that take a Strided say which ones they write.
  static Strided of(Op op, View<const V> a) {
    const Strided plain{const_cast<V*>(a.data()), a.rows(), a.cols(), 1, a.ld(), op == Op::adjoint};
    return op == Op::none ? plain : plain.transposed();
  }

  constexpr Strided transposed() const { return {data, cols, rows, across, down, conjugates}; }
  constexpr Strided cols_reversed() const {
    return {data + (cols - 1) * across, rows, cols, down, -across, conjugates};
  }

  constexpr V& stored(Index i, Index j) const { return data[i * down + j * across]; }
  constexpr V value(V x) const { return conjugates ? conjugated(x) : x; }
};

/// A square of sums of products, in the registers of a block. Its 2 x 4 warps each hold a piece in
/// the layout of `mma`, which computes them in double precision.
template <class V>
class Tile {
 public:
  static constexpr int threads = 256;
  static constexpr int side = is_pair<V> ? 32 : 64;
  /// The columns that one warp holds.
  static constexpr int strip = side / 4;
  /// The terms that pass through shared memory at a time.
  static constexpr int chunk = 32;
  /// One column of an operand, padded so that the reads of a warp fall into different banks.
  using Line = V[side + 4];
  struct alignas(16) Operands {
    Line lines[2 * chunk];
  };

  /// Which entries of `side` rows of a matrix a thread moves: those of one row, `step` apart.
  /// Neighbouring threads are neighbours in memory.
  struct Share {
    static constexpr int step = threads / side;
    int row;
    int first;

    static MESHLA_DEVICE Share of(const Strided<V>& a) {
      const int self = thread_index();
      if (a.down == 1 || a.down == -1) return {self % side, self / side};
      return {self / 4 % side, self % 4 + self / (4 * side) * 4};
    }
  };

  static MESHLA_DEVICE int own_strip() { return warp_index() / 2; }

  /// Calls visit(row, col, sum) for the entries that this thread holds.
  template <class Visit>
  MESHLA_DEVICE void for_each(Visit visit) {
    MESHLA_UNROLL
    for (int e = 0; e < 4 * pieces * pieces; ++e) {
      const int down = e / 4 % pieces;
      const int across = e / 4 / pieces;
      visit(first_row() + 16 * down + lane_index() / 4 + e % 4 / 2 * 8,
            first_col() + 8 * across + lane_index() % 4 * 2 + e % 2, sums_[down][across][e % 4]);
    }
  }

  /// sum(i, j) += a[k][i] b[k][j] over `Depth` lines in shared memory.
  template <int Depth>
  MESHLA_DEVICE void add_products(const Line* a, const Line* b) {
    if constexpr (std::is_same_v<V, double>) {
      const int g = lane_index() / 4;
      MESHLA_UNROLL
      for (int group = 0; group < Depth; group += 4) {
        const int k = group + lane_index() % 4;
        MESHLA_UNROLL
        for (int piece = 0; piece < pieces * pieces; ++piece) {
          const int i = first_row() + 16 * (piece % pieces) + g;
          const int j = first_col() + 8 * (piece / pieces) + g;
          mma(sums_[piece % pieces][piece / pieces], a[k][i], a[k][i + 8], b[k][j]);
        }
      }
    } else {
      for (int k = 0; k < Depth; ++k) {
        for_each([&](int i, int j, V& sum) { sum = multiply_add(a[k][i], b[k][j], sum); });
      }
    }
  }

  /// sum(i, j) += a(top + i, k) b(left + j, k) over k in `terms`. Each chunk is on its way to
  /// registers while the one before is multiplied.
  MESHLA_DEVICE void add_products(Operands& shared, const Strided<V>& a, Index top,
                                  const Strided<V>& b, Index left, Range terms) {
    Chunk from_a(a, top, terms);
    Chunk from_b(b, left, terms);
    for (Index first = terms.begin; first < terms.end; first += chunk) {
      from_a.put(shared.lines);
      from_b.put(shared.lines + chunk);
      sync_block();
      from_a.fetch();
      from_b.fetch();
      add_products<chunk>(shared.lines, shared.lines + chunk);
      sync_block();
    }
  }

 private:
  static constexpr int pieces = side / 32;

  class Chunk {
   public:
    MESHLA_DEVICE Chunk(const Strided<V>& a, Index top, Range terms)
        : a_(a),
          share_(Share::of(a)),
          next_(&a.stored(top + share_.row, terms.begin + share_.first)),
          left_(top + share_.row < a.rows ? static_cast<int>(terms.size()) - share_.first : 0) {
      fetch();
    }

    MESHLA_DEVICE void fetch() {
      MESHLA_UNROLL
      for (int k = 0; k < chunk / Share::step; ++k) {
        values_[k] = k * Share::step < left_ ? *next_ : V{};
        next_ += Share::step * a_.across;
      }
      left_ -= chunk;
    }

    MESHLA_DEVICE void put(Line* lines) const {
      MESHLA_UNROLL
      for (int k = 0; k < chunk / Share::step; ++k) {
        lines[share_.first + k * Share::step][share_.row] = a_.value(values_[k]);
      }
    }

   private:
    const Strided<V>& a_;
    Share share_;
    const V* next_;
    int left_;
    V values_[chunk / Share::step];
  };

  static MESHLA_DEVICE int first_row() { return warp_index() % 2 * (side / 2); }
  static MESHLA_DEVICE int first_col() { return own_strip() * strip; }

  V sums_[pieces][pieces][4] = {};
};

}  // namespace meshla::cuda

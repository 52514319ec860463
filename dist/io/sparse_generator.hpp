#pragma once

#include <array>
#include <string_view>

#include "dist/sparse/rows.hpp"

namespace meshla::io {

/// A square sparse matrix that is given by a name and a size; docs/files.md describes each.
struct SparseGenerator {
  enum class Kind { poisson3d, stencil7, stencil27, powerlaw, shortrows, blocks4 };

  Kind kind = Kind::poisson3d;
  /// The side of the cube for the first three, and otherwise the order.
  Index size = 0;

  Index order() const { return kind <= Kind::stencil27 ? size * size * size : size; }
  /// An estimate.
  Index entries() const;

  template <Scalar T>
  Rows<T> rows(Range range) const;
};

struct SparseFamily {
  std::string_view name;
  SparseGenerator::Kind kind;
  Index largest_size;
};

inline constexpr std::array<SparseFamily, 6> sparse_families{{
    {"poisson3d", SparseGenerator::Kind::poisson3d, 40'000},
    {"stencil7", SparseGenerator::Kind::stencil7, 40'000},
    {"stencil27", SparseGenerator::Kind::stencil27, 40'000},
    {"powerlaw", SparseGenerator::Kind::powerlaw, 100'000'000'000'000},
    {"shortrows", SparseGenerator::Kind::shortrows, 100'000'000'000'000},
    {"blocks4", SparseGenerator::Kind::blocks4, 100'000'000'000'000},
}};

}  // namespace meshla::io

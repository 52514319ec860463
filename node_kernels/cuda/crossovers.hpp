#pragma once

#include "meshla/scalar.hpp"

// Where the backend changes from one way of launching to another.
namespace meshla::cuda::crossover {

/// A kernel of up to this many blocks takes its place on the device while the one before it runs.
inline constexpr Index early_blocks = 300;

/// A panel of up to this many rows is held by one block.
inline constexpr Index one_block_rows = 512;
/// Up to this many blocks of a panel are half size, which shortens each step.
inline constexpr Index half_size_blocks = 16;
/// Up to this many blocks of a panel form a cluster.
inline constexpr Index cluster_blocks = 16;

/// A product goes to cuBLAS if it has more terms in a sum, or in all.
inline constexpr Index own_product_depth = 128;
inline constexpr Index own_product_terms = 1 << 27;
/// The edge of a mask is halved until it has no more columns than this.
inline constexpr Index own_edge_columns = 1024;
/// A triangle goes to cuBLAS but for diagonal blocks of this order, a multiple of 64.
inline constexpr Index own_diagonal_block = 256;

/// With fewer right-hand sides a triangular solve is bound by latency, and takes wide leaves. With
/// more, narrow ones leave most of the work to cuBLAS.
inline constexpr Index many_systems = 3000;
inline constexpr Index wide_solve_leaf = 2048;
inline constexpr Index narrow_solve_leaf = 256;

/// The largest Cholesky in one launch, with the tensor cores of double precision and without.
inline constexpr Index double_cholesky_leaf = 4096;
inline constexpr Index other_cholesky_leaf = 1024;

/// LU and QR go leaf by leaf through a panel of up to this many entries, and recurse above that.
inline constexpr Index lu_loop_entries = 1 << 20;
inline constexpr Index qr_loop_entries = 1 << 22;
/// The blocks that share the inner products of a QR leaf with its panel.
inline constexpr Index qr_product_blocks = 128;

/// The rows of a sparse matrix are sorted by length this many at a time. Fewer than 2^16.
inline constexpr Index sorted_rows = 4096;
/// Rows are spread over strands until a sheet is no wider than this. A small matrix takes narrow
/// sheets, which keep more warps busy and wait for memory only once.
inline constexpr Index narrow_sheet_entries = 1 << 21;
inline constexpr Index narrow_sheet = 8;
inline constexpr Index wide_sheet = 32;

}  // namespace meshla::cuda::crossover

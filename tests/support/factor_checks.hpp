#pragma once

#include <span>

#include "tests/support/dense.hpp"
#include "tests/support/random.hpp"

// Whether factors, stored as LAPACK stores them, are right. The work grows only as their size.
namespace meshla::test {

/// P a = L U, and each pivot was the largest candidate, or without pivoting, the diagonal entry.
testing::AssertionResult is_lu_of(const Dense& a, const Dense& factors,
                                  std::span<const Index> pivots, Pivoting pivoting,
                                  ScalarType type);

/// a = Q R to the scale of each column, with unitary reflectors that have LAPACK's signs.
testing::AssertionResult is_qr_of(const Dense& a, const Dense& factors, const Dense& tau,
                                  ScalarType type);

/// Q c, one reflector at a time. `tau` is a column.
Dense multiply_by_q(const Dense& factors, const Dense& tau, Dense c);

/// L L^H or U^H U
Dense product_of_cholesky(Uplo uplo, const Dense& factor);

/// Matrices that break a careless QR: huge, tiny, graded, with zero or repeated columns.
std::vector<Dense> hard_inputs_for_qr(Random& random, Index rows, Index cols);

}  // namespace meshla::test

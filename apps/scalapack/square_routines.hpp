#pragma once

#include <numeric>

#include "apps/scalapack/operand.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"

// LU, Cholesky and triangular matrices. Each routine returns whether it served the call.
namespace meshla::scalapack {

inline Submatrix square_matrix(Request& request, int n, int ia, int ja, Desc desca) {
  const Submatrix a = request.submatrix(n, n, ia, ja, desca);
  request.require(a.is_on_square_blocks());
  return a;
}

inline Submatrix right_hand_sides(Request& request, const Submatrix& a, int count, int ib, int jb,
                                  Desc descb) {
  const Submatrix b = request.submatrix(static_cast<int>(a.rows.axis.size()), count, ib, jb, descb);
  request.require(lined_up(a.rows, b.rows));
  return b;
}

/// IPIV names rows of the whole matrix, from 1.
inline std::vector<Index> read_pivots(const Grid& grid, const Submatrix& a, const int* ipiv) {
  auto pivots = collect_steps<Index>(grid, a.rows, a.cols, a.rows.axis.size(), ipiv);
  for (Index& row : pivots) row -= a.rows.first + 1;
  return pivots;
}

template <Scalar T>
LuInfo factor_and_write_pivots(const MatrixRef<T>& matrix, const Submatrix& a, int* ipiv,
                               int& info) {
  LuInfo lu = factor_lu(matrix);
  for_each_own_step(a.rows, std::ssize(lu.pivots), [&](Index step, Index place) {
    ipiv[place] = static_cast<int>(a.rows.first + 1 + lu.pivots[step]);
  });
  info = as_info(lu.zero_pivot);
  return lu;
}

template <Scalar T>
bool getrf(Int m, Int n, T* a, Int ia, Int ja, Desc desca, int* ipiv, int& info) {
  Request request(desca);
  const Submatrix sub_a = request.submatrix(m, n, ia, ja, desca);
  request.require(sub_a.is_on_square_blocks());
  if (!request.accepted()) return false;
  factor_and_write_pivots(Operand(request.grid(), sub_a, a), sub_a, ipiv, info);
  return true;
}

template <Scalar T>
bool getrs(Char trans, Int n, Int nrhs, const T* a, Int ia, Int ja, Desc desca, const int* ipiv,
           T* b, Int ib, Int jb, Desc descb, int& info) {
  Request request(desca);
  const Op op = request.op(trans);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Submatrix sub_b = right_hand_sides(request, sub_a, nrhs, ib, jb, descb);
  if (!request.accepted()) return false;
  const Grid& grid = request.grid();
  if (nrhs > 0)
    solve_lu(op, Operand(grid, sub_a, a), read_pivots(grid, sub_a, ipiv), Operand(grid, sub_b, b));
  info = 0;
  return true;
}

template <Scalar T>
bool gesv(Int n, Int nrhs, T* a, Int ia, Int ja, Desc desca, int* ipiv, T* b, Int ib, Int jb,
          Desc descb, int& info) {
  Request request(desca);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Submatrix sub_b = right_hand_sides(request, sub_a, nrhs, ib, jb, descb);
  if (!request.accepted()) return false;
  const Operand factors(request.grid(), sub_a, a);
  const LuInfo lu = factor_and_write_pivots(factors, sub_a, ipiv, info);
  if (info == 0) solve_lu(Op::none, factors, lu.pivots, Operand(request.grid(), sub_b, b));
  return true;
}

/// ScaLAPACK's LIWMIN, which is room to transpose IPIV.
inline Index getri_integers(const Request& request, const Submatrix& a, const Descriptor& whole) {
  const Place& place = request.place();
  const Index block = a.rows.block();
  const Index rows = place.row.processes;
  const auto share = [&](Index size, const Descriptor::Direction& direction, Axis::Seat seat) {
    return Axis(size, block, direction.source, seat).local_size();
  };
  if (rows == place.col.processes) return share(whole.cols.size, whole.cols, place.col) + block;
  const Index length = whole.rows.size + block * rows;
  const Index rounds = std::lcm(rows, Index{place.col.processes}) / rows;
  return share(length, whole.cols, place.col) +
         block * std::max<Index>(
                     1, ceil_div(ceil_div(share(length, whole.rows, place.row), block), rounds));
}

template <Scalar T>
bool getri(Int n, T* a, Int ia, Int ja, Desc desca, const int* ipiv, T* work, Int lwork, int* iwork,
           Int liwork, int& info) {
  Request request(desca);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Index scalars = sub_a.rows.padded_local_size() * sub_a.cols.block();
  const Index integers =
      request.acceptable() ? getri_integers(request, sub_a, Descriptor(desca)) : 0;
  const bool query = request.workspace({{lwork, scalars}, {liwork, integers}});
  if (!request.accepted()) return false;
  const Grid& grid = request.grid();
  info = query ? 0 : as_info(invert_lu(Operand(grid, sub_a, a), read_pivots(grid, sub_a, ipiv)));
  if (query || lwork > 0) work[0] = workspace_size<T>(scalars);
  iwork[0] = static_cast<int>(integers);
  return true;
}

template <Scalar T>
bool potrf(Char uplo, Int n, T* a, Int ia, Int ja, Desc desca, int& info) {
  Request request(desca);
  const Uplo half = request.uplo(uplo);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  if (!request.accepted()) return false;
  info = as_info(factor_cholesky(Operand(request.grid(), sub_a, a), half));
  return true;
}

template <Scalar T>
bool potrs(Char uplo, Int n, Int nrhs, const T* a, Int ia, Int ja, Desc desca, T* b, Int ib, Int jb,
           Desc descb, int& info) {
  Request request(desca);
  const Uplo half = request.uplo(uplo);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Submatrix sub_b = right_hand_sides(request, sub_a, nrhs, ib, jb, descb);
  if (!request.accepted()) return false;
  solve_cholesky(half, Operand(request.grid(), sub_a, a), Operand(request.grid(), sub_b, b));
  info = 0;
  return true;
}

template <Scalar T>
bool posv(Char uplo, Int n, Int nrhs, T* a, Int ia, Int ja, Desc desca, T* b, Int ib, Int jb,
          Desc descb, int& info) {
  Request request(desca);
  const Uplo half = request.uplo(uplo);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Submatrix sub_b = right_hand_sides(request, sub_a, nrhs, ib, jb, descb);
  if (!request.accepted()) return false;
  const Operand factor(request.grid(), sub_a, a);
  info = as_info(factor_cholesky(factor, half));
  if (info == 0) solve_cholesky(half, factor, Operand(request.grid(), sub_b, b));
  return true;
}

template <Scalar T>
bool potri(Char uplo, Int n, T* a, Int ia, Int ja, Desc desca, int& info) {
  Request request(desca);
  const Uplo half = request.uplo(uplo);
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  if (!request.accepted()) return false;
  info = as_info(invert_cholesky(half, Operand(request.grid(), sub_a, a)));
  return true;
}

template <Scalar T>
bool trtri(Char uplo, Char diag, Int n, T* a, Int ia, Int ja, Desc desca, int& info) {
  Request request(desca);
  const Triangle triangle{request.uplo(uplo), Op::none, request.diagonal(diag)};
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  if (!request.accepted()) return false;
  info = as_info(
      invert_triangular(triangle.uplo, triangle.diagonal, Operand(request.grid(), sub_a, a)));
  return true;
}

template <Scalar T>
bool trtrs(Char uplo, Char trans, Char diag, Int n, Int nrhs, const T* a, Int ia, Int ja,
           Desc desca, T* b, Int ib, Int jb, Desc descb, int& info) {
  Request request(desca);
  const Triangle triangle{request.uplo(uplo), request.op(trans), request.diagonal(diag)};
  const Submatrix sub_a = square_matrix(request, n, ia, ja, desca);
  const Submatrix sub_b = right_hand_sides(request, sub_a, nrhs, ib, jb, descb);
  if (request.acceptable() && nrhs > 0 && triangle.diagonal == Diagonal::stored) {
    const Axis& cols = sub_a.cols.axis;
    for_each_own_step(sub_a.rows, n, [&](Index step, Index row) {
      if (cols.owner(step) != cols.self()) return;
      if (a[row + (sub_a.cols.first_local + cols.local_index(step)) * sub_a.ld] == T(0))
        request.note_zero(step);
    });
  }
  if (!request.accepted()) return false;
  const Grid& grid = request.grid();
  info = as_info(request.first_zero());
  if (info == 0)
    solve_triangular(Side::left, triangle, 1, Operand(grid, sub_a, a), Operand(grid, sub_b, b));
  return true;
}

}  // namespace meshla::scalapack

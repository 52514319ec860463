#pragma once

#include <numeric>

#include "apps/scalapack/operand.hpp"
#include "meshla/factor.hpp"

// QR and least squares. Each routine returns whether it served the call.
namespace meshla::scalapack {

template <Scalar T>
inline constexpr std::string_view unitary_ops = Complex<T> ? "NC" : "NT";

// ScaLAPACK's LWMIN, for panels of `block` reflectors.
inline Index factoring_workspace(const Submatrix& a, Index block) {
  return block * (a.rows.padded_local_size() + a.cols.padded_local_size() + block);
}

inline Index applying_workspace(Index length, Index block) {
  return std::max(block * (block - 1) / 2, length * block) + block * block;
}

/// Its room to transpose reflectors to the direction of `target`.
inline Index transposing_room(const Request& request, const Extent& target, Index block) {
  const Index processes = target.axis.processes();
  const Index rounds = std::lcm(request.shape().rows, request.shape().cols) / processes;
  return largest_share(largest_share(target.axis.size() + target.offset, block, processes), block,
                       rounds);
}

/// Runs `serve`, which returns INFO, unless the call is a query or is not accepted.
template <Scalar T, class Serve>
bool with_workspace(Request& request, T* work, int lwork, Index needed, int& info, Serve serve) {
  const bool query = request.workspace({{lwork, needed}});
  if (!request.accepted()) return false;
  info = query ? 0 : serve(request.grid());
  work[0] = workspace_size<T>(needed);
  return true;
}

template <Scalar T>
bool geqrf(Int m, Int n, T* a, Int ia, Int ja, Desc desca, T* tau, T* work, Int lwork, int& info) {
  Request request(desca);
  const Submatrix sub_a = request.submatrix(m, n, ia, ja, desca);
  const Index needed = factoring_workspace(sub_a, sub_a.cols.block());
  return with_workspace(request, work, lwork, needed, info, [&](const Grid& grid) {
    const std::vector<T> scalars = factor_qr(Operand(grid, sub_a, a));
    for_each_own_step(sub_a.cols, std::ssize(scalars),
                      [&](Index step, Index place) { tau[place] = scalars[step]; });
    return 0;
  });
}

template <Scalar T>
bool ungqr(Int m, Int n, Int k, T* a, Int ia, Int ja, Desc desca, const T* tau, T* work, Int lwork,
           int& info) {
  Request request(desca);
  const Submatrix sub_a = request.submatrix(m, n, ia, ja, desca);
  request.require(0 <= k && k <= n && n <= m);
  request.note(k);
  const Index needed = factoring_workspace(sub_a, sub_a.cols.block());
  return with_workspace(request, work, lwork, needed, info, [&](const Grid& grid) {
    const Operand q(grid, sub_a, a);
    form_q<T>(q, collect_steps<T>(grid, sub_a.cols, sub_a.rows, k, tau), q);
    return 0;
  });
}

template <Scalar T>
bool unmqr(Char side, Char trans, Int m, Int n, Int k, const T* a, Int ia, Int ja, Desc desca,
           const T* tau, T* c, Int ic, Int jc, Desc descc, T* work, Int lwork, int& info) {
  Request request(desca);
  const Side q_side = request.side(side);
  const Op op = request.op(trans, unitary_ops<T>);
  const bool left = q_side == Side::left;
  const Submatrix sub_a = request.submatrix(left ? m : n, k, ia, ja, desca);
  const Submatrix sub_c = request.submatrix(m, n, ic, jc, descc);
  request.require(left ? k <= m && lined_up(sub_a.rows, sub_c.rows)
                       : k <= n && in_step(sub_a.rows, sub_c.cols));

  const Index block = sub_a.cols.block();
  const Index transposed =
      left ? 0 : sub_a.rows.padded_local_size() + transposing_room(request, sub_c.cols, block);
  const Index length =
      sub_c.cols.padded_local_size() + std::max(sub_c.rows.padded_local_size(), transposed);
  return with_workspace(
      request, work, lwork, applying_workspace(length, block), info, [&](const Grid& grid) {
        apply_q<T>(q_side, op, Operand(grid, sub_a, a),
                   collect_steps<T>(grid, sub_a.cols, sub_a.rows, k, tau), Operand(grid, sub_c, c));
        return 0;
      });
}

template <Scalar T>
bool gels(Char trans, Int m, Int n, Int nrhs, T* a, Int ia, Int ja, Desc desca, T* b, Int ib,
          Int jb, Desc descb, T* work, Int lwork, int& info) {
  Request request(desca);
  const Op op = request.op(trans, unitary_ops<T>);
  const bool tall = m >= n;
  const Submatrix sub_a = request.submatrix(m, n, ia, ja, desca);
  const Submatrix sub_b = request.submatrix(std::max(m, n), nrhs, ib, jb, descb);
  request.require(tall ? lined_up(sub_a.rows, sub_b.rows) : in_step(sub_a.cols, sub_b.rows));

  const Extent& steps = tall ? sub_a.cols : sub_a.rows;
  const Index block = steps.block();
  const Index transposed =
      tall ? 0 : sub_a.cols.padded_local_size() + transposing_room(request, sub_b.rows, block);
  const Index length =
      sub_b.rows.padded_local_size() + std::max(sub_b.cols.padded_local_size(), transposed);
  const Index needed =
      steps.first_local + steps.axis.local_size() +
      std::max(factoring_workspace(sub_a, block), applying_workspace(length, block));
  return with_workspace(request, work, lwork, needed, info, [&](const Grid& grid) {
    return as_info(solve_least_squares<T>(op, Operand(grid, sub_a, a), Operand(grid, sub_b, b)));
  });
}

}  // namespace meshla::scalapack

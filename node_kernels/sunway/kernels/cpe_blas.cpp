#include "node_kernels/sunway/kernels/cpe_blas.hpp"

#include <utility>

#include "node_kernels/sunway/kernels/reflector.hpp"
#include "node_kernels/sunway/kernels/workspace.hpp"

// Level-2 calls are products with one column, or of depth one.
namespace meshla::sunway {
namespace {

constexpr Triangle unit_lower{Uplo::lower, Op::none, Diagonal::unit};

constexpr Range at(Index i) { return {i, i + 1}; }

void record(Breakdown breakdown, Index column) {
  *breakdown.column = std::min(*breakdown.column, breakdown.origin + column);
}

/// What make_reflector needs of a panel in main memory.
template <Scalar T>
struct StreamedPanel {
  const MeshBlas<T>& blas;
  View<T> a;

  Index rows() const { return a.rows(); }
  T entry(Index i, Index j) const { return a(i, j); }
  Real<T> norm(Range rows, Index j) const { return blas.norm(a.block(rows, at(j))); }
  void divide(Range rows, Index j, T divisor) const { blas.divide(a.block(rows, at(j)), divisor); }
  const StreamedPanel& scalars() const { return *this; }
  static Real<T> hypotenuse(T x, Real<T> y) { return std::hypot(std::abs(x), y); }
  static T quotient(T dividend, T divisor) { return dividend / divisor; }
};

}  // namespace

template <Scalar T>
void CpeBlas<T>::getf2(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) const {
  for (Index j = 0; j < a.cols(); ++j) {
    const Range rest{j, a.rows()};
    const Range below{j + 1, a.rows()};
    const Range right{j + 1, a.cols()};
    const bool search = pivoting == Pivoting::partial && !below.empty();
    pivots.rows[j] = pivots.origin + j + (search ? blas.largest(a.block(rest, at(j))).row : 0);
    blas.swap_rows(pivots.sub(at(j)), Direction::forward, a.row_block(rest));
    if (a(j, j) == T(0)) {
      record(breakdown, j);
    } else {
      blas.divide(a.block(below, at(j)), a(j, j));
    }
    blas.gemm(-1, Op::none, a.block(below, at(j)), Op::none, a.block(at(j), right), 1,
              a.block(below, right), {});
  }
}

template <Scalar T>
void CpeBlas<T>::potf2(View<T> a, Breakdown breakdown) const {
  for (Index j = 0; j < a.cols(); ++j) {
    const Range below{j + 1, a.rows()};
    const View<T> row = a.block(at(j), {0, j});
    blas.gemm(-1, Op::none, row, Op::adjoint, row, 1, a.block(at(j), at(j)), {});
    if (!(std::real(a(j, j)) > 0)) return record(breakdown, j);
    a(j, j) = std::sqrt(std::real(a(j, j)));
    blas.gemm(-1, Op::none, a.block(below, {0, j}), Op::adjoint, row, 1, a.block(below, at(j)), {});
    blas.divide(a.block(below, at(j)), a(j, j));
  }
}

template <Scalar T>
void CpeBlas<T>::geqr2(View<T> a, View<T> t) const {
  const Workspace<T> work(a.cols(), 1);
  StreamedPanel<T> panel{blas, a};
  for (Index j = 0; j < a.cols(); ++j) {
    const Reflector<T> reflector = make_reflector<T>(panel, j);
    const View<T> v = a.block({j, a.rows()}, at(j));
    const View<T> c = a.block({j, a.rows()}, {j + 1, a.cols()});
    const View<T> w = work.view().row_block({0, c.cols()});
    a(j, j) = 1;
    blas.gemm(1, Op::adjoint, c, Op::none, v, 0, w, {});
    blas.gemm(-conjugate(reflector.tau), Op::none, v, Op::adjoint, w, 1, c, {});
    a(j, j) = reflector.beta;
    t(j, j) = reflector.tau;
  }
}

template <Scalar T>
void CpeBlas<T>::larft(View<T> v, View<T> t) const {
  for (Index j = 1; j < v.cols(); ++j) {
    const Range rows{j, v.rows()};
    const Range left{0, j};
    const T beta = std::exchange(v(j, j), T(1));
    blas.gemm(-t(j, j), Op::adjoint, v.block(rows, left), Op::none, v.block(rows, at(j)), 0,
              t.block(left, at(j)), {});
    v(j, j) = beta;
    blas.trmm(Side::left, {Uplo::upper}, t.block(left, left), t.block(left, at(j)));
  }
}

/// c = (I - v t v^H)^H c. LAPACK copies and subtracts the top of c row by row; here each is one
/// call.
template <Scalar T>
void CpeBlas<T>::larfb(View<const T> v, View<const T> t, View<T> c, View<T> work) const {
  const Range top{0, v.cols()};
  const Range below{top.end, v.rows()};
  const View<T> w = work.block(top, {0, c.cols()});
  blas.copy(Op::none, c.row_block(top), w, {});
  blas.trmm(Side::left, {Uplo::lower, Op::adjoint, Diagonal::unit}, v.row_block(top), w);
  blas.gemm(1, Op::adjoint, v.row_block(below), Op::none, c.row_block(below), 1, w, {});
  blas.trmm(Side::left, {Uplo::upper, Op::adjoint}, t, w);
  blas.gemm(-1, Op::none, v.row_block(below), Op::none, w, 1, c.row_block(below), {});
  blas.trmm(Side::left, unit_lower, v.row_block(top), w);
  blas.add(-1, w, 1, c.row_block(top), {});
}

template <Scalar T>
void CpeBlas<T>::getrf(Index block, View<T> a, Pivots pivots, Breakdown breakdown) const {
  for_each_piece({0, a.cols()}, block, [&](Range js) {
    const Range rest{js.begin, a.rows()};
    const Range below{js.end, a.rows()};
    const Range right{js.end, a.cols()};
    getf2(Pivoting::partial, a.block(rest, js), pivots.sub(js), breakdown.from(js.begin));
    blas.swap_rows(pivots.sub(js), Direction::forward, a.block(rest, {0, js.begin}));
    blas.swap_rows(pivots.sub(js), Direction::forward, a.block(rest, right));
    blas.trsm(Side::left, unit_lower, a.block(js, js), a.block(js, right));
    blas.gemm(-1, Op::none, a.block(below, js), Op::none, a.block(js, right), 1,
              a.block(below, right), {});
  });
}

template <Scalar T>
void CpeBlas<T>::potrf(Index block, View<T> a, Breakdown breakdown) const {
  for_each_piece({0, a.cols()}, block, [&](Range js) {
    const Range below{js.end, a.rows()};
    const View<T> rows = a.block(js, {0, js.begin});
    blas.gemm(-1, Op::none, rows, Op::adjoint, rows, 1, a.block(js, js), Mask::lower());
    potf2(a.block(js, js), breakdown.from(js.begin));
    blas.gemm(-1, Op::none, a.block(below, {0, js.begin}), Op::adjoint, rows, 1, a.block(below, js),
              {});
    blas.trsm(Side::right, {Uplo::lower, Op::adjoint}, a.block(js, js), a.block(below, js));
  });
}

template <Scalar T>
void CpeBlas<T>::geqrf(Index block, bool form_last_t, View<T> a, T* tau) const {
  const Workspace<T> factor(block, block);
  const Workspace<T> work(block, a.cols());
  for_each_piece({0, a.cols()}, block, [&](Range js) {
    const View<T> v = a.block({js.begin, a.rows()}, js);
    const View<T> t = factor.view().block({0, js.size()}, {0, js.size()});
    geqr2(v, t);
    for (Index j = 0; j < js.size(); ++j) tau[js.begin + j] = t(j, j);
    if (js.end == a.cols() && !form_last_t) return;
    larft(v, t);
    larfb(v, t, a.block({js.begin, a.rows()}, {js.end, a.cols()}), work.view());
  });
}

#define MESHLA_INSTANTIATE(T) template struct CpeBlas<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

// Preloaded, this spoils meshla's results in double precision, in the way that FAULT names.

#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/sparse.hpp"

namespace meshla {
namespace {

bool fault_is(std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return fault != nullptr && fault == name;
}

template <class Function>
Function* original(Function* replacement) {
  Dl_info symbol{};
  dladdr(reinterpret_cast<void*>(replacement), &symbol);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

// One entry, which one rank holds.
void spoil(const MatrixRef<double>& a) {
  if (fault_is("distributed") && !a.grid().tuning().keep_distributed) return;
  const Index last = std::min(a.rows(), a.cols()) - 1;
  const View<double> entry = a.block({last, last + 1}, {last, last + 1}).local();
  if (entry.empty()) return;
  if (fault_is("entry") || fault_is("distributed")) entry(0, 0) += 1e-8;
  if (fault_is("nan")) entry(0, 0) = std::numeric_limits<double>::quiet_NaN();
}

void spoil_result(const MatrixRef<double>& a) {
  if (fault_is("result") && a.cols() > 1) a.local()(1, 1) += 1e-6;
}

}  // namespace

template <>
LuInfo factor_lu(const MatrixRef<double>& a, Pivoting pivoting) {
  LuInfo info =
      original(&factor_lu<double>)(a, fault_is("no_pivoting") ? Pivoting::none : pivoting);
  spoil(a);
  if (fault_is("bookkeeping")) info.pivots[3] = info.pivots[3] == 4 ? 5 : 4;
  if (fault_is("wild")) info.pivots[3] = a.rows();
  return info;
}

template <>
std::optional<Index> reduce_to_upper(const MatrixRef<double>& a) {
  const std::optional<Index> zero_pivot = original(&reduce_to_upper<double>)(a);
  spoil(a);
  return zero_pivot;
}

template <>
std::optional<Index> factor_cholesky(const MatrixRef<double>& a, Uplo uplo) {
  const std::optional<Index> breakdown = original(&factor_cholesky<double>)(a, uplo);
  spoil(a);
  if (fault_is("bookkeeping")) return 3;
  if (fault_is("wild"))
    fill(0.0, a, uplo == Uplo::lower ? Mask::strictly_upper() : Mask::strictly_lower());
  return breakdown;
}

template <>
std::vector<double> factor_qr(const MatrixRef<double>& a) {
  std::vector<double> tau = original(&factor_qr<double>)(a);
  spoil(a);
  if (fault_is("bookkeeping")) tau[3] += 1e-8;
  if (fault_is("greedy")) {
    std::vector<char> ballast(100'000'000, 1);
    [[maybe_unused]] const char* volatile escape = ballast.data();
  }
  return tau;
}

template <>
void solve_lu(Op op, const ConstMatrixRef<double>& factors, std::span<const Index> pivots,
              const MatrixRef<double>& b) {
  original (&solve_lu<double>)(op, factors, pivots, b);
  if (fault_is("solve")) fill(1.0, b, Mask::diagonal());
}

template <>
void redistribute(const ConstMatrixRef<double>& from, const MatrixRef<double>& to, Op op) {
  using Copy = void(const ConstMatrixRef<double>&, const MatrixRef<double>&, Op);
  original<Copy> (&redistribute<double>)(from, to, op);
  if (fault_is("transpose") && op != Op::none && !to.local().empty()) to.local()(0, 0) += 1;
  spoil_result(to);
}

template <>
void solve_triangular(Side side, Triangle triangle, double alpha, const ConstMatrixRef<double>& a,
                      const MatrixRef<double>& b) {
  original (&solve_triangular<double>)(side, triangle, alpha, a, b);
  spoil_result(b);
}

template <>
std::optional<Index> solve_least_squares(Op op, const MatrixRef<double>& a,
                                         const MatrixRef<double>& b) {
  const std::optional<Index> zero = original(&solve_least_squares<double>)(op, a, b);
  if (fault_is("result")) b.local()(1, 0) += 1e-6;
  return zero;
}

template <>
std::optional<Index> invert_lu(const MatrixRef<double>& factors, std::span<const Index> pivots) {
  const std::optional<Index> zero = original(&invert_lu<double>)(factors, pivots);
  spoil_result(factors);
  return zero;
}

template <>
std::optional<Index> invert_cholesky(Uplo uplo, const MatrixRef<double>& factor) {
  const std::optional<Index> zero = original(&invert_cholesky<double>)(uplo, factor);
  spoil_result(factor);
  return zero;
}

template <>
std::optional<Index> invert_triangular(Uplo uplo, Diagonal diagonal, const MatrixRef<double>& a) {
  const std::optional<Index> zero = original(&invert_triangular<double>)(uplo, diagonal, a);
  spoil_result(a);
  return zero;
}

template <>
void form_q(const ConstMatrixRef<double>& factors, std::span<const double> tau,
            const MatrixRef<double>& q) {
  original (&form_q<double>)(factors, tau, q);
  spoil_result(q);
}

template <>
void apply_q(Side side, Op op, const ConstMatrixRef<double>& factors, std::span<const double> tau,
             const MatrixRef<double>& c) {
  original (&apply_q<double>)(side, op, factors, tau, c);
  spoil_result(c);
}

template <>
void hermitian_rank_k_update(Uplo uplo, double alpha, Op op, const ConstMatrixRef<double>& a,
                             double beta, const MatrixRef<double>& c) {
  original (&hermitian_rank_k_update<double>)(uplo, alpha, op, a, beta, c);
  spoil_result(c);
}

template <>
void multiply(double alpha, Op op_a, const ConstMatrixRef<double>& a, Op op_b,
              const ConstMatrixRef<double>& b, double beta, const MatrixRef<double>& c) {
  const double error = fault_is("gemm") && c.cols() > 1 ? 1e-9 : 0;
  using Product = void(double, Op, const ConstMatrixRef<double>&, Op, const ConstMatrixRef<double>&,
                       double, const MatrixRef<double>&);
  original<Product> (&multiply<double>)(alpha + error, op_a, a, op_b, b, beta, c);
}

// The last sample of the last row.
template <>
void multiply(double alpha, const SparseMatrix<double>& a, const Vector<double>& x, double beta,
              Vector<double>& y) {
  using Product =
      void(double, const SparseMatrix<double>&, const Vector<double>&, double, Vector<double>&);
  original<Product> (&multiply<double>)(alpha, a, x, beta, y);
  if (y.own_rows().empty() || y.own_rows().end != y.size()) return;
  double& entry = y.local()(y.samples() - 1, y.own_rows().size() - 1);
  if (fault_is("spmv")) entry += 1e-6;
  if (fault_is("spmv_nan")) entry = std::numeric_limits<double>::quiet_NaN();
}

}  // namespace meshla

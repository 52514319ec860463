#include "apps/reference/scalapack.hpp"

#include <cmath>
#include <cstring>

#include "dist/grid_state.hpp"
#include "src/fail.hpp"

namespace meshla::reference {
namespace {

constexpr double largest_int = std::numeric_limits<int>::max();

int narrow(Index value) { return static_cast<int>(value); }

char letter(Uplo uplo) { return uplo == Uplo::lower ? 'L' : 'U'; }

template <Scalar T>
char letter(Op op) {
  if (op == Op::none) return 'N';
  return op == Op::adjoint && Complex<T> ? 'C' : 'T';
}

void expect_accepted(int info) {
  if (info < 0) throw std::logic_error(fmt::format("ScaLAPACK refused argument {}", -info));
}

// Every rank gets the first `count` entries of a vector that is spread over `axis`. Only the
// processes that come first `across` it contribute.
template <class Value, class Local>
std::vector<Value> collect(const Grid& grid, const Axis& axis, const Axis& across, Index count,
                           const std::vector<Local>& local) {
  std::vector<Value> values(static_cast<std::size_t>(count));
  const Index own = across.self() == 0 ? axis.local_range({0, count}).end : 0;
  for (Index i = 0; i < own; ++i) values[axis.global_index(i)] = local[i];
  grid.state().all().all_reduce(Reduce::sum, std::span(values));
  return values;
}

}  // namespace

void require_indexable(double entries) {
  require(entries <= largest_int,
          "ScaLAPACK's 32-bit integers cannot index {:.0f} entries on one rank; use more ranks",
          entries);
}

template <Scalar T>
Scalapack<T>::Scalapack(const Library& library, const Grid& host_grid, Index block)
    : blacs_(library.blacs),
      routines_(std::get<Routines<T>>(library.routines)),
      grid_(host_grid),
      block_(block),
      system_handle_(blacs_.system_handle(grid_.comm())),
      context_(system_handle_) {
  blacs_.grid_init(&context_, "Row", grid_.shape().rows, grid_.shape().cols);
}

template <Scalar T>
Scalapack<T>::~Scalapack() {
  blacs_.grid_exit(context_);
  blacs_.free_system_handle(system_handle_);
}

template <Scalar T>
Matrix<T> Scalapack<T>::matrix(Index rows, Index cols) const {
  grid_.all_or_none([&] {
    require_indexable(Matrix<T>::local_bytes(grid_, rows, cols, layout()) / sizeof(T));
    // ScaLAPACK's workspace holds whole blocks, however small the matrix.
    require_indexable(static_cast<double>(block_) * static_cast<double>(rows + cols + 2 * block_));
  });
  return {grid_, rows, cols, layout()};
}

template <Scalar T>
Descriptor Scalapack<T>::describe(const ConstMatrixRef<T>& a) const {
  return {.context = context_,
          .rows = narrow(a.rows()),
          .cols = narrow(a.cols()),
          .row_block = narrow(block_),
          .col_block = narrow(block_),
          .ld = narrow(a.local().ld())};
}

template <Scalar T>
void Scalapack<T>::multiply(T alpha, Op op_a, const ConstMatrixRef<T>& a, Op op_b,
                            const ConstMatrixRef<T>& b, T beta, const MatrixRef<T>& c) const {
  routines_.gemm(letter<T>(op_a), letter<T>(op_b), narrow(c.rows()), narrow(c.cols()),
                 narrow(op_cols(op_a, a)), alpha, a.local().data(), 1, 1, describe(a),
                 b.local().data(), 1, 1, describe(b), beta, c.local().data(), 1, 1, describe(c));
}

template <Scalar T>
void Scalapack<T>::add(T alpha, Op op, const ConstMatrixRef<T>& x, T beta,
                       const MatrixRef<T>& y) const {
  routines_.geadd(letter<T>(op), narrow(y.rows()), narrow(y.cols()), alpha, x.local().data(), 1, 1,
                  describe(x), beta, y.local().data(), 1, 1, describe(y));
}

template <Scalar T>
void Scalapack<T>::transpose(Op op, const ConstMatrixRef<T>& from, const MatrixRef<T>& to) const {
  const auto tran = op == Op::adjoint ? routines_.tranc : routines_.tranu;
  tran(narrow(to.rows()), narrow(to.cols()), T{1}, from.local().data(), 1, 1, describe(from), T{0},
       to.local().data(), 1, 1, describe(to));
}

template <Scalar T>
void Scalapack<T>::add_hermitian_product(Uplo uplo, const ConstMatrixRef<T>& a,
                                         const MatrixRef<T>& c) const {
  routines_.herk(letter(uplo), 'N', narrow(a.rows()), narrow(a.cols()), 1, a.local().data(), 1, 1,
                 describe(a), 1, c.local().data(), 1, 1, describe(c));
}

template <Scalar T>
void Scalapack<T>::redistribute(const ConstMatrixRef<T>& from, const Scalapack& other,
                                const MatrixRef<T>& to) const {
  routines_.gemr2d(narrow(to.rows()), narrow(to.cols()), from.local().data(), 1, 1, describe(from),
                   to.local().data(), 1, 1, other.describe(to), context_);
}

template <Scalar T>
void Scalapack<T>::solve_triangular(Uplo uplo, const ConstMatrixRef<T>& a,
                                    const MatrixRef<T>& b) const {
  routines_.trsm('L', letter(uplo), 'N', 'N', narrow(b.rows()), narrow(b.cols()), T{1},
                 a.local().data(), 1, 1, describe(a), b.local().data(), 1, 1, describe(b));
}

template <Scalar T>
void Scalapack<T>::solve_if_regular(Uplo uplo, const ConstMatrixRef<T>& a,
                                    const MatrixRef<T>& b) const {
  int info = 0;
  routines_.trtrs(letter(uplo), 'N', 'N', narrow(b.rows()), narrow(b.cols()), a.local().data(), 1,
                  1, describe(a), b.local().data(), 1, 1, describe(b), info, 1, 1, 1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::factor_lu(const MatrixRef<T>& a, LocalPivots& pivots) const {
  int info = 0;
  routines_.getrf(narrow(a.rows()), narrow(a.cols()), a.local().data(), 1, 1, describe(a),
                  pivots.rows.data(), info);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::swap_rows(LocalPivots& pivots, const MatrixRef<T>& b) const {
  // As p?getrs describes IPIV: a column with a spare block on each process, in every grid column.
  const Descriptor column{.context = context_,
                          .rows = narrow(b.rows() + block_ * grid_.shape().rows),
                          .cols = 1,
                          .row_block = narrow(block_),
                          .col_block = 1,
                          .source_col = grid_.col(),
                          .ld = narrow(std::ssize(pivots.rows))};
  int unused_work = 0;
  routines_.lapiv('F', 'R', 'C', narrow(b.rows()), narrow(b.cols()), b.local().data(), 1, 1,
                  describe(b), pivots.rows.data(), 1, 1, column, &unused_work, 1, 1, 1);
}

template <Scalar T>
void Scalapack<T>::solve_lu(const ConstMatrixRef<T>& factors, LocalPivots& pivots,
                            const MatrixRef<T>& b) const {
  int info = 0;
  routines_.getrs('N', narrow(b.rows()), narrow(b.cols()), factors.local().data(), 1, 1,
                  describe(factors), pivots.rows.data(), b.local().data(), 1, 1, describe(b), info,
                  1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::factor_and_solve_lu(const MatrixRef<T>& a, LocalPivots& pivots,
                                       const MatrixRef<T>& b) const {
  int info = 0;
  routines_.gesv(narrow(b.rows()), narrow(b.cols()), a.local().data(), 1, 1, describe(a),
                 pivots.rows.data(), b.local().data(), 1, 1, describe(b), info);
  expect_accepted(info);
}

template <Scalar T>
std::optional<Index> Scalapack<T>::factor_cholesky(const MatrixRef<T>& a, Uplo uplo) const {
  int info = 0;
  routines_.potrf(letter(uplo), narrow(a.rows()), a.local().data(), 1, 1, describe(a), info, 1);
  expect_accepted(info);
  return info == 0 ? std::nullopt : std::optional<Index>(info - 1);
}

template <Scalar T>
void Scalapack<T>::solve_cholesky(Uplo uplo, const ConstMatrixRef<T>& factor,
                                  const MatrixRef<T>& b) const {
  int info = 0;
  routines_.potrs(letter(uplo), narrow(b.rows()), narrow(b.cols()), factor.local().data(), 1, 1,
                  describe(factor), b.local().data(), 1, 1, describe(b), info, 1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::factor_and_solve_cholesky(Uplo uplo, const MatrixRef<T>& a,
                                             const MatrixRef<T>& b) const {
  int info = 0;
  routines_.posv(letter(uplo), narrow(b.rows()), narrow(b.cols()), a.local().data(), 1, 1,
                 describe(a), b.local().data(), 1, 1, describe(b), info, 1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::invert_cholesky(Uplo uplo, const MatrixRef<T>& factor) const {
  int info = 0;
  routines_.potri(letter(uplo), narrow(factor.rows()), factor.local().data(), 1, 1,
                  describe(factor), info, 1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::invert_triangular(Uplo uplo, const MatrixRef<T>& a) const {
  int info = 0;
  routines_.trtri(letter(uplo), 'N', narrow(a.rows()), a.local().data(), 1, 1, describe(a), info, 1,
                  1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::reserve(const WorkspaceCall& call) {
  T answer{};
  int info = 0;
  call(&answer, -1, info);
  expect_accepted(info);
  grid_.all_or_none([&] {
    // The size comes back as a floating-point number, which may have been rounded down. It may be
    // 0 on a rank with no rows, where WORK(1) is written all the same.
    const double size = std::max(1.0, std::ceil(std::real(answer) * (1.0 + epsilon<T>)));
    require_indexable(size);
    if (size <= work_size_) return;
    const std::size_t bytes = static_cast<std::size_t>(size) * sizeof(T);
    work_ = grid_.backend().allocate(bytes);
    work_size_ = static_cast<int>(size);
    std::memset(work_.get(), 0, bytes);  // Takes the page faults now.
  });
}

template <Scalar T>
void Scalapack<T>::run_in_workspace(const WorkspaceCall& call) {
  if (asking_ != Asking::never) reserve(call);
  if (asking_ == Asking::only) return;
  int info = 0;
  call(reinterpret_cast<T*>(work_.get()), work_size_, info);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::reserve_for(const std::function<void()>& call) {
  asking_ = Asking::only;
  call();
  asking_ = Asking::never;
}

template <Scalar T>
void Scalapack<T>::invert_lu(const MatrixRef<T>& factors, LocalPivots& pivots) {
  run_in_workspace([&](T* work, int size, int& info) {
    const bool asking = size < 0;
    routines_.getri(narrow(factors.rows()), factors.local().data(), 1, 1, describe(factors),
                    pivots.rows.data(), work, size, integer_work_.data(),
                    asking ? -1 : narrow(std::ssize(integer_work_)), info);
    if (asking) integer_work_.resize(integer_work_.front());
  });
}

template <Scalar T>
void Scalapack<T>::solve_least_squares(const MatrixRef<T>& a, const MatrixRef<T>& b) {
  run_in_workspace([&](T* work, int size, int& info) {
    routines_.gels('N', narrow(a.rows()), narrow(a.cols()), narrow(b.cols()), a.local().data(), 1,
                   1, describe(a), b.local().data(), 1, 1, describe(b), work, size, info, 1);
  });
}

template <Scalar T>
void Scalapack<T>::factor_qr(const MatrixRef<T>& a, LocalTau<T>& tau) {
  run_in_workspace([&](T* work, int size, int& info) {
    routines_.geqrf(narrow(a.rows()), narrow(a.cols()), a.local().data(), 1, 1, describe(a),
                    tau.values.data(), work, size, info);
  });
}

template <Scalar T>
void Scalapack<T>::apply_q_adjoint(const MatrixRef<T>& factors, const LocalTau<T>& tau,
                                   const MatrixRef<T>& c) {
  run_in_workspace([&](T* work, int size, int& info) {
    routines_.unmqr('L', letter<T>(Op::adjoint), narrow(c.rows()), narrow(c.cols()),
                    narrow(std::min(factors.rows(), factors.cols())), factors.local().data(), 1, 1,
                    describe(factors), tau.values.data(), c.local().data(), 1, 1, describe(c), work,
                    size, info, 1, 1);
  });
}

template <Scalar T>
void Scalapack<T>::form_q(const MatrixRef<T>& reflectors, const LocalTau<T>& tau) {
  const int count = narrow(reflectors.cols());
  run_in_workspace([&](T* work, int size, int& info) {
    routines_.ungqr(narrow(reflectors.rows()), count, count, reflectors.local().data(), 1, 1,
                    describe(reflectors), tau.values.data(), work, size, info);
  });
}

template <Scalar T>
void Scalapack<T>::lapack_lu(const MatrixRef<T>& a, LocalPivots& pivots) const {
  int info = 0;
  routines_.lapack.getrf(narrow(a.rows()), narrow(a.cols()), a.local().data(),
                         narrow(a.local().ld()), pivots.rows.data(), info);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::lapack_cholesky(const MatrixRef<T>& a, Uplo uplo) const {
  int info = 0;
  routines_.lapack.potrf(letter(uplo), narrow(a.rows()), a.local().data(), narrow(a.local().ld()),
                         info, 1);
  expect_accepted(info);
}

template <Scalar T>
void Scalapack<T>::lapack_qr(const MatrixRef<T>& a, LocalTau<T>& tau) {
  run_in_workspace([&](T* work, int size, int& info) {
    routines_.lapack.geqrf(narrow(a.rows()), narrow(a.cols()), a.local().data(),
                           narrow(a.local().ld()), tau.values.data(), work, size, info);
  });
}

template <Scalar T>
LocalPivots Scalapack<T>::local_pivots(const ConstMatrixRef<T>& a,
                                       std::span<const Index> pivots) const {
  const Axis& rows = a.row_axis();
  std::vector<int> local(static_cast<std::size_t>(rows.local_size() + block_));
  for (Index i = 0; i < rows.local_size(); ++i) {
    const Index step = rows.global_index(i);
    local[i] = narrow(1 + (step < std::ssize(pivots) ? pivots[step] : step));
  }
  return {std::move(local)};
}

template <Scalar T>
LocalTau<T> Scalapack<T>::local_tau(const ConstMatrixRef<T>& a, std::span<const T> tau) const {
  const Axis& cols = a.col_axis();
  std::vector<T> local(static_cast<std::size_t>(cols.local_size() + 1));
  for (Index j = 0; j < cols.local_range({0, std::ssize(tau)}).end; ++j) {
    local[j] = tau[cols.global_index(j)];
  }
  return {std::move(local)};
}

template <Scalar T>
std::vector<Index> Scalapack<T>::global_pivots(const ConstMatrixRef<T>& a,
                                               const LocalPivots& pivots) const {
  std::vector<Index> rows =
      collect<Index>(grid_, a.row_axis(), a.col_axis(), std::min(a.rows(), a.cols()), pivots.rows);
  for (Index& row : rows) --row;
  return rows;
}

template <Scalar T>
std::vector<T> Scalapack<T>::global_tau(const ConstMatrixRef<T>& a, const LocalTau<T>& tau) const {
  return collect<T>(grid_, a.col_axis(), a.row_axis(), std::min(a.rows(), a.cols()), tau.values);
}

#define INSTANTIATE(T) template class Scalapack<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::reference

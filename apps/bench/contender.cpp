#include "apps/bench/contender.hpp"

#include "apps/bench/workload.hpp"
#include "apps/reference/scalapack.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "node_kernels/cuda/cusolver_peer.hpp"

namespace meshla::bench {
namespace {

template <Scalar T>
typename Workload<T>::Allocate allocate_target(const Problem& problem, const Grid& origin) {
  if (problem.routine != Routine::gemr2d) return {};
  const GridOptions options{problem.to.shape, origin.backend().name(), origin.threads(),
                            origin.config()};
  return Workload<T>::allocate_on(
      problem.to.shape == origin.shape() ? origin : Grid(origin.comm(), options),
      {problem.to.block, problem.to.block});
}

template <Scalar T>
void call_meshla(Workload<T>& work) {
  const Matrix<T>& a = work.a;
  const Matrix<T>& b = work.b;
  const Uplo uplo = work.problem.uplo;
  switch (work.problem.routine) {
    case Routine::lu:
      work.pivots = factor_lu(a).pivots;
      return;
    case Routine::cholesky:
      factor_cholesky(a, uplo);
      return;
    case Routine::qr:
      work.tau = factor_qr(a);
      return;
    case Routine::solve:
      return solve_lu(Op::none, a, factor_lu(a).pivots, b);
    case Routine::posv:
      factor_cholesky(a, uplo);
      return solve_cholesky(uplo, a, b);
    case Routine::gels:
      solve_least_squares(Op::none, a, b);
      return;
    case Routine::getrs:
      return solve_lu(Op::none, a, work.pivots, b);
    case Routine::potrs:
      return solve_cholesky(uplo, a, b);
    case Routine::trtrs:
      if (first_zero_on_diagonal(a)) return;
      [[fallthrough]];
    case Routine::trsm:
      return solve_triangular<T>(Side::left, {uplo}, 1, a, b);
    case Routine::getri:
      invert_lu(a, work.pivots);
      return;
    case Routine::potri:
      invert_cholesky(uplo, a);
      return;
    case Routine::trtri:
      invert_triangular(uplo, Diagonal::stored, a);
      return;
    case Routine::ungqr:
      return form_q<T>(a, work.tau, a);
    case Routine::unmqr:
      return apply_q<T>(Side::left, Op::adjoint, a, work.tau, b);
    case Routine::gemm:
      return multiply<T>(1, Op::none, a, Op::none, b, 1, work.c);
    case Routine::syrk:
      return hermitian_rank_k_update<T>(uplo, 1, Op::none, a, 1, work.c);
    case Routine::gemr2d:
      return redistribute(a, b);
    case Routine::tran:
      return redistribute(a, b, Op::transpose);
  }
}

template <Scalar T>
class MeshlaContender final : public Contender {
 public:
  MeshlaContender(const Problem& problem, const Grid& grid, const Layout& layout)
      : work_(problem, Workload<T>::allocate_on(grid, layout), nullptr,
              allocate_target<T>(problem, grid)) {
    finish();
  }

  Distribution distribution() const override { return work_.distribution(); }

  void call() override {
    call_meshla(work_);
    finish();
  }

  double check_and_reset() override { return work_.check_and_reset(); }
  Workload<T>& work() { return work_; }

 private:
  void finish() { work_.a.grid().backend().queue().finish(); }

  Workload<T> work_;
};

template <Scalar T>
Workload<T>* workload_of(Contender* meshla) {
  return meshla == nullptr ? nullptr : &dynamic_cast<MeshlaContender<T>&>(*meshla).work();
}

/// Unlike LAPACK's drivers it is given no workspace, so its call allocates and frees the factors.
template <Scalar T>
class SolverContender final : public Contender {
 public:
  SolverContender(const Problem& problem, const Grid& grid, const Layout& layout)
      : work_(problem, Workload<T>::allocate_on(grid, layout)) {
    work_.is_refined = true;
    if (!problem.factors_a()) factored_.emplace(factor());
  }

  Distribution distribution() const override { return work_.distribution(); }

  void call() override {
    const Solution<T> solution = factored_ ? factored_->solve(work_.b) : factor().solve(work_.b);
    report_ = solution.report;
    if (solution.x) redistribute(*solution.x, work_.b.row_block({0, work_.problem.n}));
  }

  double check_and_reset() override { return work_.check_and_reset(); }
  std::optional<Report> report() const override { return report_; }

 private:
  Solver<T> factor() const {
    const Matrix<T>& a = work_.matrix();
    return Solver<T>(Matrix<T>::wrap(a.grid(), a.rows(), a.cols(), layout_of(a), a.local().data(),
                                     a.local().ld()),
                     {.method = work_.problem.method(), .mixed_precision = work_.problem.is_mixed});
  }

  Workload<T> work_;
  std::optional<Solver<T>> factored_;
  Report report_;
};

template <Scalar T>
class PeerContender final : public Contender {
  using Scalapack = reference::Scalapack<T>;
  /// On one rank, a layout is the same with any.
  static constexpr Index any_block = 64;

 public:
  PeerContender(const Problem& problem, const PeerSetting& setting, MPI_Comm comm,
                const Workload<T>* factored)
      : is_lapack_(!setting.is_distributed()),
        scalapack_(
            open(*setting.library, comm, {setting.shape, is_lapack_ ? any_block : setting.block})),
        target_(problem.routine == Routine::gemr2d ? open(*setting.library, comm, problem.to)
                                                   : nullptr),
        work_(problem, allocate_in(scalapack_.get()), factored, allocate_in(target_.get())),
        pivots_(scalapack_->local_pivots(work_.a, work_.pivots)),
        tau_(scalapack_->local_tau(work_.a, work_.tau)) {
    if (problem.traits().basis == Basis::qr || problem.routine == Routine::getri) {
      scalapack_->reserve_for([&] { run(); });
    }
  }

  Distribution distribution() const override { return work_.distribution(); }
  void call() override { run(); }

  double check_and_reset() override {
    const Routine routine = work_.problem.routine;
    if (routine == Routine::lu) work_.pivots = scalapack_->global_pivots(work_.a, pivots_);
    if (routine == Routine::qr) work_.tau = scalapack_->global_tau(work_.a, tau_);
    return work_.check_and_reset();
  }

 private:
  static std::unique_ptr<Scalapack> open(const reference::Library& library, MPI_Comm comm,
                                         Distribution distribution) {
    // The grid only holds and checks the matrices. With one thread it leaves none spinning.
    const Grid grid(comm, {.shape = distribution.shape, .backend = "host", .threads = 1});
    return std::make_unique<Scalapack>(library, grid, distribution.block);
  }

  static typename Workload<T>::Allocate allocate_in(const Scalapack* scalapack) {
    if (scalapack == nullptr) return {};
    return [scalapack](Index rows, Index cols) { return scalapack->matrix(rows, cols); };
  }

  void run() {
    Scalapack& peer = *scalapack_;
    const Matrix<T>& a = work_.a;
    const Matrix<T>& b = work_.b;
    const Uplo uplo = work_.problem.uplo;
    switch (work_.problem.routine) {
      case Routine::lu:
        return is_lapack_ ? peer.lapack_lu(a, pivots_) : peer.factor_lu(a, pivots_);
      case Routine::cholesky:
        if (is_lapack_) return peer.lapack_cholesky(a, uplo);
        peer.factor_cholesky(a, uplo);
        return;
      case Routine::qr:
        return is_lapack_ ? peer.lapack_qr(a, tau_) : peer.factor_qr(a, tau_);
      case Routine::solve:
        return peer.factor_and_solve_lu(a, pivots_, b);
      case Routine::posv:
        return peer.factor_and_solve_cholesky(uplo, a, b);
      case Routine::gels:
        return peer.solve_least_squares(a, b);
      case Routine::getrs:
        return peer.solve_lu(a, pivots_, b);
      case Routine::potrs:
        return peer.solve_cholesky(uplo, a, b);
      case Routine::trtrs:
        return peer.solve_if_regular(uplo, a, b);
      case Routine::trsm:
        return peer.solve_triangular(uplo, a, b);
      case Routine::getri:
        return peer.invert_lu(a, pivots_);
      case Routine::potri:
        return peer.invert_cholesky(uplo, a);
      case Routine::trtri:
        return peer.invert_triangular(uplo, a);
      case Routine::ungqr:
        return peer.form_q(a, tau_);
      case Routine::unmqr:
        return peer.apply_q_adjoint(a, tau_, b);
      case Routine::gemm:
        return peer.multiply(1, Op::none, a, Op::none, b, 1, work_.c);
      case Routine::syrk:
        return peer.add_hermitian_product(uplo, a, work_.c);
      case Routine::gemr2d:
        return peer.redistribute(a, *target_, b);
      case Routine::tran:
        return peer.transpose(Op::transpose, a, b);
    }
  }

  bool is_lapack_;
  std::unique_ptr<Scalapack> scalapack_;
  /// Where gemr2d copies to.
  std::unique_ptr<Scalapack> target_;
  Workload<T> work_;
  reference::LocalPivots pivots_;
  reference::LocalTau<T> tau_;
};

template <Scalar T>
class CusolverContender final : public Contender {
  using Peer = cuda::CusolverPeer;

 public:
  explicit CusolverContender(Workload<T>& work)
      : work_(work), pivots_(std::min(work.a.rows(), work.a.cols())), tau_(pivots_.size()) {
    const Problem& problem = work.problem;
    const View<T> a = work.a.local();
    const Peer::Routine routine = problem.routine == Routine::lu   ? Peer::Routine::lu
                                  : problem.routine == Routine::qr ? Peer::Routine::qr
                                                                   : Peer::Routine::cholesky;
    peer_ = cuda::make_cusolver_peer({routine, problem.uplo, problem.type.is_single, Complex<T>,
                                      a.data(), a.rows(), a.cols(), a.ld(), pivots_.data(),
                                      tau_.data()});
  }

  Distribution distribution() const override { return work_.distribution(); }
  void call() override { peer_->factor(); }

  double check_and_reset() override {
    work_.pivots = pivots_;
    work_.tau = tau_;
    for (Index& pivot : work_.pivots) --pivot;
    return work_.check_and_reset();
  }

 private:
  Workload<T>& work_;
  std::vector<Index> pivots_;
  std::vector<T> tau_;
  std::unique_ptr<Peer> peer_;
};

}  // namespace

void Contender::take_turn(const Communicator& ranks, Pace pace, Score& score) {
  for (Index run = 0; run < runs_per_turn(score.seconds, pace); ++run) {
    time_call(
        ranks, [&] { call(); }, score);
    score.passed &= check_and_reset() <= 1;
  }
}

std::unique_ptr<Contender> make_meshla_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout) {
  if (problem.is_mixed) return make_solver_contender(problem, grid, layout);
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<MeshlaContender<T>>(problem, grid, layout);
  });
}

std::unique_ptr<Contender> make_solver_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<SolverContender<T>>(problem, grid, layout);
  });
}

std::unique_ptr<Contender> make_peer_contender(const Problem& problem, const PeerSetting& setting,
                                               MPI_Comm comm, Contender* factored) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<PeerContender<T>>(problem, setting, comm, workload_of<T>(factored));
  });
}

std::unique_ptr<Contender> make_cusolver_contender(const Problem& problem, Contender& meshla) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<CusolverContender<T>>(*workload_of<T>(&meshla));
  });
}

}  // namespace meshla::bench

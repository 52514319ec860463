#include "apps/bench/contender.hpp"

#include "apps/bench/workload.hpp"
#include "apps/reference/scalapack.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "node_kernels/cuda/cusolver_peer.hpp"

namespace meshla::bench {
namespace {

template <Scalar T>
class MeshlaContender final : public Contender {
 public:
  MeshlaContender(const Problem& problem, const Grid& grid, const Layout& layout)
      : work_(problem,
              [&](Index rows, Index cols) { return Matrix<T>(grid, rows, cols, layout); }) {
    finish();
  }

  Layout layout() const override { return layout_of(work_.a); }

  void call() override {
    switch (work_.problem.routine) {
      case Routine::lu:
        work_.pivots = factor_lu(work_.a).pivots;
        break;
      case Routine::cholesky:
        factor_cholesky(work_.a, work_.problem.uplo);
        break;
      case Routine::qr:
        work_.tau = factor_qr(work_.a);
        break;
      case Routine::solve:
        solve_lu(Op::none, work_.a, factor_lu(work_.a).pivots, work_.b);
        break;
      case Routine::gemm:
        multiply<T>(1, Op::none, work_.a, Op::none, work_.b, 1, work_.c);
        break;
    }
    finish();
  }

  double check_and_reset() override { return work_.check_and_reset(); }
  Workload<T>& work() { return work_; }

 private:
  void finish() { work_.a.grid().backend().queue().finish(); }

  Workload<T> work_;
};

template <Scalar T>
class PeerContender final : public Contender {
 public:
  PeerContender(const Problem& problem, const reference::Library& library, const Grid& host_grid,
                Index block)
      : scalapack_(library, host_grid, block),
        work_(problem, [&](Index rows, Index cols) { return scalapack_.matrix(rows, cols); }),
        pivots_(scalapack_.local_pivots(work_.a)),
        tau_(scalapack_.local_tau(work_.a)) {
    if (problem.routine == Routine::qr) scalapack_.reserve_qr(work_.a);
  }

  Layout layout() const override { return scalapack_.layout(); }

  void call() override {
    switch (work_.problem.routine) {
      case Routine::lu:
        scalapack_.factor_lu(work_.a, pivots_);
        break;
      case Routine::cholesky:
        scalapack_.factor_cholesky(work_.a, work_.problem.uplo);
        break;
      case Routine::qr:
        scalapack_.factor_qr(work_.a, tau_);
        break;
      case Routine::solve:
        scalapack_.factor_lu(work_.a, pivots_);
        scalapack_.solve_lu(work_.a, pivots_, work_.b);
        break;
      case Routine::gemm:
        scalapack_.multiply(1, Op::none, work_.a, Op::none, work_.b, 1, work_.c);
        break;
    }
  }

  double check_and_reset() override {
    const Routine routine = work_.problem.routine;
    if (routine == Routine::lu) work_.pivots = scalapack_.global_pivots(work_.a, pivots_);
    if (routine == Routine::qr) work_.tau = scalapack_.global_tau(work_.a, tau_);
    return work_.check_and_reset();
  }

 private:
  reference::Scalapack<T> scalapack_;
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

  Layout layout() const override { return layout_of(work_.a); }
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

std::unique_ptr<Contender> make_meshla_contender(const Problem& problem, const Grid& grid,
                                                 const Layout& layout) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<MeshlaContender<T>>(problem, grid, layout);
  });
}

std::unique_ptr<Contender> make_peer_contender(const Problem& problem,
                                               const reference::Library& library,
                                               const Grid& host_grid, Index block) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<PeerContender<T>>(problem, library, host_grid, block);
  });
}

std::unique_ptr<Contender> make_cusolver_contender(const Problem& problem, Contender& meshla) {
  return cli::with_scalar_type(problem.type, [&]<Scalar T>() -> std::unique_ptr<Contender> {
    return std::make_unique<CusolverContender<T>>(dynamic_cast<MeshlaContender<T>&>(meshla).work());
  });
}

}  // namespace meshla::bench

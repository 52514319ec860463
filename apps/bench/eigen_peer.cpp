#include <Eigen/IterativeLinearSolvers>
#include <Eigen/SparseCore>

#include "apps/bench/sparse_peer.hpp"

namespace meshla::bench {
namespace {

template <Scalar T>
using Csr = Eigen::SparseMatrix<T, Eigen::RowMajor>;
template <Scalar T>
using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;

std::string eigen_name() {
  return "Eigen " + std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION);
}

template <Scalar T>
Eigen::Map<const Csr<T>> matrix_of(const PeerSystemOf<T>& system) {
  return {system.rows(),        system.cols,           system.starts.back(),
          system.starts.data(), system.columns.data(), system.values.data()};
}

template <Scalar T>
std::vector<Runner> make_products(const PeerSystemOf<T>& system) {
  std::vector<Runner> runners;
  for (const auto& x : system.xs) {
    const auto multiply = [&system, &x] {
      Column<T>::Map(system.result, system.rows()).noalias() =
          matrix_of(system) * Column<T>::Map(x.entries, system.cols);
    };
    runners.push_back({eigen_name(), "CSR" + x.name, multiply});
  }
  return runners;
}

// Eigen has no exchange, so it can solve only a system that is all on one rank.
template <Scalar T>
std::vector<Runner> make_solves(const PeerSystemOf<T>& system, const SolverOptions& how) {
  if (system.rows() != system.cols || how.method != Method::cg) return {};
  const auto iterations = std::make_shared<Index>();
  const auto solve = [&system, how, iterations] {
    Eigen::ConjugateGradient<Csr<T>, Eigen::Lower | Eigen::Upper> cg(matrix_of(system));
    cg.setTolerance(static_cast<Real<T>>(how.tolerance.value()));
    cg.setMaxIterations(how.max_iterations);
    Column<T>::Map(system.result, system.rows()) =
        cg.solve(Column<T>::Map(system.b, system.rows()));
    *iterations = cg.iterations();
  };
  return {{.library = eigen_name(), .variant = "CSR", .call = solve, .iterations = [iterations] {
             return *iterations;
           }}};
}

class EigenPeer final : public SparsePeer {
 public:
  std::vector<Runner> products(const PeerSystem& system) override { return make_products(system); }
  std::vector<Runner> solves(const PeerSystem& system, const SolverOptions& how) override {
    return make_solves(system, how);
  }
  std::vector<Runner> other_products(OtherSystem any) override {
    return std::visit([](const auto* system) { return make_products(*system); }, any);
  }
  std::vector<Runner> other_solves(OtherSystem any, const SolverOptions& how) override {
    return std::visit([&](const auto* system) { return make_solves(*system, how); }, any);
  }
};

}  // namespace

std::unique_ptr<SparsePeer> open_eigen(int threads) {
  Eigen::setNbThreads(threads);
  return std::make_unique<EigenPeer>();
}

}  // namespace meshla::bench

#include <Eigen/SparseCore>

#include "apps/bench/sparse_peer.hpp"

namespace meshla::bench {
namespace {

class EigenPeer final : public SparsePeer {
 public:
  std::vector<Runner> products(const PeerSystem& system) override {
    const std::string name =
        "Eigen " + std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION);
    std::vector<Runner> runners;
    for (const PeerSystem::WholeX& x : system.xs) {
      runners.push_back({name, "CSR" + x.name, [&system, &x] { multiply(system, x.entries); }});
    }
    return runners;
  }

 private:
  static void multiply(const PeerSystem& system, const double* x) {
    const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>> a(
        system.rows(), system.cols, system.starts.back(), system.starts.data(),
        system.columns.data(), system.values.data());
    Eigen::VectorXd::Map(system.result, system.rows()).noalias() =
        a * Eigen::VectorXd::Map(x, system.cols);
  }
};

}  // namespace

std::unique_ptr<SparsePeer> open_eigen(int threads) {
  Eigen::setNbThreads(threads);
  return std::make_unique<EigenPeer>();
}

}  // namespace meshla::bench

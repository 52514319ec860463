#include "node_kernels/cuda/cusparse_peer.hpp"

#include <cmath>

#include "apps/bench/sparse_peer.hpp"
#include "meshla/vector.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

class Cusparse final : public SparsePeer {
 public:
  explicit Cusparse(Grid grid) : grid_(std::move(grid)) {}

  std::vector<Runner> products(const PeerSystem& system) override {
    const auto x = std::make_shared<Vector<double>>(grid_, Partition::even(system.cols, 1));
    const auto y = std::make_shared<Vector<double>>(grid_, Partition::even(system.rows(), 1));
    x->set_own({system.xs.front().entries, static_cast<std::size_t>(system.cols)});
    // The next algorithm must not pass with this one's result.
    const auto fetch = [x, y, &system, &queue = grid_.backend().queue()] {
      const View<double> result(y->local().data(), system.rows(), 1);
      queue.download(result, View(system.result, system.rows(), 1));
      queue.kernels<double>().fill(NAN, result, {});
      queue.finish();
    };
    std::vector<Runner> runners;
    for (int algorithm = 0; algorithm < cuda::CusparsePeer::algorithms; ++algorithm) {
      const std::shared_ptr peer =
          cuda::make_cusparse_peer({algorithm, system.cols, system.starts, system.columns,
                                    system.values, x->local().data(), y->local().data()});
      runners.push_back({"cuSPARSE", fmt::format("CSR, algorithm {}", algorithm + 1),
                         [peer] { peer->multiply(); }, fetch});
    }
    return runners;
  }

 private:
  Grid grid_;
};

}  // namespace

std::unique_ptr<SparsePeer> open_cusparse(const Grid& grid) {
  if (!grid.backend().has_cuda_memory() || grid.size() > 1) {
    fail(Error::Kind::resource, "it runs on one rank of the cuda backend only");
  }
  return std::make_unique<Cusparse>(grid);
}

}  // namespace meshla::bench

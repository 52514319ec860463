#include <optional>
#include <set>

#include "meshla/matrix.hpp"
#include "node_kernels/backends.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

class CudaRanks : public testing::Test {
 protected:
  void SetUp() override {
    try {
      grid_.emplace(MPI_COMM_WORLD, GridOptions{.backend = "cuda"});
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::resource) throw;
      GTEST_SKIP() << error.what();
    }
  }

  std::optional<Grid> grid_;
};

TEST_F(CudaRanks, TakeTheDevicesInTurn) {
  std::vector<int> pools;
  pools.reserve(world_size());
  for (int rank = 0; rank < world_size(); ++rank) {
    pools.push_back(make_backend("cuda", {.rank_on_node = rank})->memory_pool());
  }
  const std::size_t devices = std::set(pools.begin(), pools.end()).size();
  for (std::size_t rank = 0; rank < pools.size(); ++rank) {
    EXPECT_EQ(pools[rank], pools[rank % devices]);
  }
  EXPECT_EQ(grid_->backend().memory_pool(), pools[world_rank()]);
}

TEST_F(CudaRanks, AllHearThatOneRanOutOfMemoryAndGoOn) {
  // One block, so one rank holds all of its 8 TiB.
  constexpr Index order = Index{1} << 20;
  EXPECT_THAT(
      [&] {
        Matrix<double>(*grid_, order, order, {order, order});
      },
      fails_with(Error::Kind::resource, "memory"));
  const auto last_rank_overreaches = [&] {
    if (world_rank() == world_size() - 1) grid_->backend().allocate(order * order);
  };
  EXPECT_THAT([&] { grid_->all_or_none(last_rank_overreaches); },
              fails_with(Error::Kind::resource, "of GPU memory"));

  const Matrix<double> a(*grid_, 2, 2, {1, 1});
  set_entries(a, [](Index i, Index j) { return static_cast<double>(i + 2 * j); });
  EXPECT_THAT(gather(a), testing::ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace meshla::test

// This program stands in for a CUDA-aware MPI, whose sends and receives reach memory that the host
// cannot. Any other call that is given such memory is a segmentation fault.

#include <gtest/gtest.h>

#include "meshla/factor.hpp"
#include "meshla/generators.hpp"
#include "meshla/krylov.hpp"
#include "tests/support/late_backend.hpp"
#include "tests/support/mpi.hpp"

namespace {

struct {
  bool takes_cuda_memory = false;
  std::shared_ptr<meshla::Backend> device;
  int device_messages = 0;

  void* reach(const void* buffer) {
    void* const real = device ? meshla::test::behind(*device, buffer) : const_cast<void*>(buffer);
    device_messages += real == buffer ? 0 : 1;
    return real;
  }
} mock;

}  // namespace

extern "C" {

[[gnu::visibility("default")]] int MPIX_Query_cuda_support() {
  return mock.takes_cuda_memory ? 1 : 0;
}

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Isend(mock.reach(buf), count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Irecv(mock.reach(buf), count, datatype, source, tag, comm, request);
}
}

namespace meshla::test {
namespace {

struct Setting {
  bool mpi_takes_it = true;
  bool memory_is_cuda = true;
  bool allowed = true;
};

struct Outcome {
  std::vector<std::vector<double>> results;
  int device_messages = 0;
};

Outcome work_with(Setting setting, GridShape shape) {
  mock = {setting.mpi_takes_it, make_late_backend(setting.memory_is_cuda)};
  Tuning tuning = load_tuning("host");
  tuning.keep_distributed = true;
  tuning.device_messages = setting.allowed;
  const Grid grid(MPI_COMM_WORLD,
                  {.shape = shape, .threads = 1, .custom_backend = mock.device, .tuning = tuning});
  Outcome outcome;
  const Matrix<double> a(grid, 45, 45, {4, 4});
  const auto keep = [&](const auto& factor) {
    fill_spd(a);
    factor();
    outcome.results.push_back(gather(a));
  };
  keep([&] { factor_cholesky(a, Uplo::lower); });
  keep([&] { factor_cholesky(a, Uplo::upper); });
  keep([&] { factor_qr(a); });
  keep([&] {
    fill_random(a);
    factor_lu(a);
  });

  const auto sparse = read_sparse_matrix<double>(grid, "poisson3d:5", Layout{7, 7});
  Vector<double> b = sparse.make_y();
  Vector<double> x = sparse.make_x();
  b.set_own(std::vector<double>(b.own_rows().size(), 1));
  EXPECT_EQ(KrylovSolver<double>(sparse).solve(b, x)[0].status, Status::ok);
  outcome.results.push_back(x.own());
  outcome.device_messages = mock.device_messages;
  return outcome;
}

TEST(DeviceMessages, GiveTheBitsThatStagedOnesDo) {
  for (const GridShape shape : {GridShape{2, 2}, GridShape{4, 1}, GridShape{1, 4}}) {
    const Outcome staged = work_with({.mpi_takes_it = false}, shape);
    const Outcome direct = work_with({}, shape);
    EXPECT_EQ(staged.device_messages, 0);
    EXPECT_GT(direct.device_messages, 0);
    EXPECT_EQ(direct.results, staged.results);
  }
}

TEST(DeviceMessages, NeedTheMpiOfEveryRankAndTheMemoryAndTheTuning) {
  for (const Setting setting : {Setting{.mpi_takes_it = world_rank() != 2},
                                Setting{.memory_is_cuda = false}, Setting{.allowed = false}}) {
    EXPECT_EQ(work_with(setting, {2, 2}).device_messages, 0);
  }
}

}  // namespace
}  // namespace meshla::test

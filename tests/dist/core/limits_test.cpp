// Sizes past the 32 bits of MPI's counts and of LAPACK's integers.
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "dist/communicator.hpp"
#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "src/machine.hpp"
#include "tests/support/factor_checks.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

/// Zeros that take up memory only where they are written.
Memory map_lazily(std::size_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {static_cast<std::byte*>(address), [bytes](std::byte* first) { munmap(first, bytes); }};
}

void check_with_huge_leading_dimension(const Grid& grid) {
  constexpr Index n = 11;
  constexpr Index ld = (Index{1} << 31) + 5;
  const Memory memory = map_lazily(ld * n * sizeof(float));
  const auto a =
      Matrix<float>::wrap(grid, n, n, {2, 2}, reinterpret_cast<float*>(memory.get()), ld);
  const auto assign = [&](const Dense& values) {
    set_entries(a, [&](Index i, Index j) { return narrow<float>(values(i, j)); });
  };
  const auto contents = [&] { return Dense::from_columns(n, n, gather(a)); };

  Random random(1, {.is_single = true});
  const Dense whole = random.integers(n, n);
  assign(whole);
  const Matrix<float> transposed(grid, n, n, {3, 1});
  redistribute(a, transposed, Op::transpose);
  multiply(1, Op::transpose, transposed, Op::none, transposed, 1, a);
  EXPECT_TRUE(same(contents(), combine(1, whole * op_of(Op::transpose, whole), 1, whole)));

  const Dense general = random.matrix(n, n);
  assign(general);
  const LuInfo info = factor_lu(a);
  EXPECT_TRUE(is_lu_of(general, contents(), info.pivots, Pivoting::partial, random.type()));

  assign(general);
  const Dense tau = Dense::from_columns(n, 1, factor_qr(a));
  EXPECT_TRUE(is_qr_of(general, contents(), tau, random.type()));

  const Dense l = random.cholesky_factor(Uplo::lower, n);
  assign(select(Mask::lower(), product_of_cholesky(Uplo::lower, l), 0));
  EXPECT_EQ(factor_cholesky(a), std::nullopt);
  EXPECT_TRUE(near(contents(), l, random.type().tolerance(n)));
}

TEST(Limits, LocalOffsetsPastTwoToTheThirtyOne) {
  for (const int ranks : {1, 4}) {
    on_first_ranks(ranks, [](MPI_Comm comm) {
      Tuning tuning = load_tuning("host");
      for (const bool distributed : {false, true}) {
        tuning.keep_distributed = distributed;
        check_with_huge_leading_dimension(Grid(comm, {.backend = "host", .tuning = tuning}));
      }
    });
  }
}

TEST(Limits, MessagesPastTwoGibibytes) {
  constexpr std::size_t length = (std::size_t{1} << 31) + 12345;
  const Communicator world = Communicator::duplicate(MPI_COMM_WORLD);
  if (world.all_reduced(Reduce::min, static_cast<Index>(machine::available_memory() / length)) <
      2) {
    GTEST_SKIP() << "needs 4 GiB of memory";
  }

  on_first_ranks(2, [](MPI_Comm comm) {
    const Communicator pair = Communicator::duplicate(comm);
    const Memory memory = map_lazily(length);
    const std::span<std::byte> message(memory.get(), length);
    // From the last byte down, a prime apart, so that a piece in the wrong place is seen.
    constexpr std::size_t stride = 1'000'003;
    for (const bool broadcast : {false, true}) {
      const auto mark = [&](std::size_t back) {
        return static_cast<std::byte>(back % 251 + (broadcast ? 2 : 1));
      };
      Requests requests;
      for (std::size_t back = 0; back < length && pair.rank() == 0; back += stride) {
        message[length - 1 - back] = mark(back);
      }
      if (broadcast) {
        pair.start_broadcast(message, 0, requests);
      } else if (pair.rank() == 0) {
        pair.start_send(message, 1, requests);
      } else {
        pair.start_receive(message, 0, requests);
      }
      requests.wait();

      int wrong = 0;
      for (std::size_t back = 0; back < length; back += stride) {
        if (message[length - 1 - back] != mark(back)) ++wrong;
      }
      EXPECT_EQ(wrong, 0) << (broadcast ? "broadcast" : "send");
    }
  });
}

}  // namespace
}  // namespace meshla::test

// The drop-in against the real ScaLAPACK, call by call.
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <numeric>

#include "tests/apps/scalapack/calls.hpp"
#include "tests/support/mpi.hpp"
#include "tests/support/random.hpp"

namespace {
int complaints = 0;
}

// ScaLAPACK reports illegal arguments here.
extern "C" void pxerbla_(const int* /*context*/, const char* /*routine*/, const int* /*argument*/) {
  ++complaints;
}

namespace meshla::test {
namespace {

/// Draws in ScaLAPACK's types.
class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}
  int below(int limit) { return static_cast<int>(random_.between(0, limit - 1)); }
  int size(int largest) { return below(16) == 0 ? below(2) : 1 + below(largest); }
  char pick(std::string_view letters) { return letters[below(static_cast<int>(letters.size()))]; }

  /// A grid of any shape on `ranks` ranks, which are any of the world's, in any order.
  BlacsGrid grid(int ranks) {
    int rows = 1 + below(ranks);
    while (ranks % rows != 0) rows = 1 + below(ranks);
    std::vector<int> order(world_size());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < world_size(); ++i) std::swap(order[i], order[below(i + 1)]);
    return {MPI_COMM_WORLD, rows, ranks / rows, order};
  }

 private:
  Random random_;
};

template <Scalar T>
Call<T> random_call(const std::string& routine, const BlacsGrid& grid, Dice& dice, bool legal) {
  Call<T> call{routine};
  const int largest = dice.below(8) == 0 ? 330 : 40;
  const int m = dice.size(largest);
  int n = dice.size(largest);
  int k = dice.size(dice.below(2) == 0 ? 3 : largest);
  const bool unitary = routine == "unmqr" || routine == "gels" || routine == "herk";
  const char* const ops = routine == "syrk" || (unitary && !Complex<T>) ? "NT"
                          : unitary                                     ? "NC"
                                                                        : "NTC";
  call.letters = {{"side", dice.pick("LR")},
                  {"uplo", dice.pick("LUlu")},
                  {"trans", dice.pick(ops)},
                  {"transb", dice.pick("NTC")},
                  {"diag", dice.pick("NU")}};
  if (routine == "ungqr") n = std::min(m, n);
  if (routine.starts_with("un")) k = std::min({m, n, k});
  call.numbers = {{"m", m}, {"n", n}, {"k", k}, {"context", grid.context}, {"info", 99}};
  call.alpha = entry_at<T>(m, n, k) + T(1);
  call.beta = dice.below(3) == 0 ? T(0) : entry_at<T>(k, m, n);

  // The LAPACK-like routines want their arrays in step with each other; the others take anything.
  const bool any_layout = signatures.at(routine).find("info") == std::string::npos;
  const bool any_offset = unitary || routine == "geqrf" || routine == "ungqr";
  const int block = 1 + dice.below(largest / 4);
  const int first = block * dice.below(3) + (any_offset ? dice.below(block) : 0);
  const int source = dice.below(grid.rows);
  // p?gels sizes its workspace as if JA were IA, and JB were IB.
  const int shift = routine == "gels" ? 0 : block * dice.below(2);
  const auto span = [&](int size, int processes, bool rows, bool any_block) {
    // Given blocks that are out of step, ScaLAPACK's own p?potri can write outside its array.
    if (any_layout || (!legal && routine != "potri" && dice.below(3) == 0)) {
      return Span{size, 1 + dice.below(largest / 4), dice.below(9), dice.below(processes),
                  dice.below(3)};
    }
    if (any_block) return Span{size, 1 + dice.below(largest / 4), 0, dice.below(processes)};
    return Span{size, block, first + (rows ? 0 : shift), rows ? source : dice.below(processes),
                dice.below(3)};
  };
  set_up<T>(call, grid, dice.below(2) == 0 ? Library::real : Library::drop_in, dice.below(3),
            [&](const std::string& name, int rows, int cols) {
              // The blocks of right-hand sides, and of a matrix for QR, need not be square.
              const bool oblong = name == "A" ? routine == "geqrf" || routine == "ungqr"
                                              : routine.ends_with("rs") || routine.ends_with("sv");
              const Span row_span = span(rows, grid.rows, true, false);
              return std::pair(row_span,
                               span(cols, grid.cols, false, oblong && dice.below(2) == 0));
            });
  return call;
}

template <Scalar T>
void expect_close(const std::vector<T>& ours, const std::vector<T>& theirs,
                  const std::string& name) {
  Index wrong = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    wrong += std::abs(ours[i] - theirs[i]) <= 4000 * epsilon<T> * (1 + std::abs(theirs[i])) ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0) << "entries of " << name;
}

/// Returns whether ScaLAPACK took the arguments as legal.
template <Scalar T>
bool expect_same_outcome(Call<T> theirs, bool short_of_workspace) {
  Call<T> ours = theirs;
  theirs.provide_workspace(Library::real);
  ours.provide_workspace(Library::drop_in);
  const auto on_diagonal = [&](const char* name) {
    return ours.arrays[name].i == ours.arrays[name].j;
  };
  if (ours.routine != "gels" || (on_diagonal("A") && on_diagonal("B"))) {
    EXPECT_EQ(ours.lwork, theirs.lwork);
  }
  EXPECT_EQ(ours.liwork, theirs.liwork);
  // For a wide matrix, ScaLAPACK's own p?gels can need more than it asks for.
  if (theirs.routine == "gels") theirs.work.resize(theirs.lwork *= 4);
  if (short_of_workspace) ours.lwork = theirs.lwork = 0;
  const int before = complaints;
  theirs.bind(Library::real)();
  const int theirs_said = complaints - before;
  ours.bind(Library::drop_in)();

  EXPECT_EQ(complaints - before, 2 * theirs_said);
  EXPECT_EQ(ours.numbers["info"], theirs.numbers["info"]);
  for (const auto& array : ours.arrays)
    expect_close(array.second.data, theirs.arrays[array.first].data, array.first);
  expect_close(ours.tau, theirs.tau, "tau");
  const std::vector<int>& rows = ours.arrays["A"].rows;
  const int steps =
      ours.routine == "getrf" ? std::min(ours.numbers["m"], ours.numbers["n"]) : ours.numbers["n"];
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0 || rows[i] >= steps) continue;
    EXPECT_EQ(ours.ipiv[i], theirs.ipiv[i]) << "step " << rows[i];
  }
  if (ours.lwork > 0) {
    EXPECT_EQ(std::count(ours.work.begin() + ours.lwork, ours.work.end(), T(-7)), Call<T>::guard);
  }
  return theirs_said == 0;
}

template <class T>
class DropIn : public testing::Test {};
using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(DropIn, Scalars);

TYPED_TEST(DropIn, DoesAsScalapackOnAnyGridAndSubmatrix) {
  int seed = 1000 * static_cast<int>(sizeof(TypeParam) + (Complex<TypeParam> ? 1 : 0));
  int refused = 0;
  // One grid has all ranks, and so rank 0, which counts the calls.
  for (const int ranks : {world_size(), 1 + Dice(seed).below(world_size() - 1)}) {
    const BlacsGrid grid = Dice(++seed).grid(ranks);
    MESHLA_TRACE(grid.rows, grid.cols);
    for (const auto& signature : signatures) {
      for (int round = 0; round < 4; ++round) {
        Dice dice(++seed);
        if (!grid.inside()) continue;
        SCOPED_TRACE(signature.first + ", seed " + std::to_string(seed));
        const auto call = random_call<TypeParam>(signature.first, grid, dice, round < 3);
        MESHLA_TRACE(round, call.numbers.at("m"), call.numbers.at("n"), call.numbers.at("k"));
        const bool legal = expect_same_outcome(call, round == 3 && dice.below(3) == 0);
        EXPECT_TRUE(legal || round == 3);
        refused += legal ? 0 : 1;
      }
    }
    sleep_until_all_arrive(MPI_COMM_WORLD);
  }
  EXPECT_GT(refused, 0);
}

Call<double> square_call(const std::string& routine, const BlacsGrid& grid, int n, int block) {
  Call<double> call{routine, {{"m", n}, {"n", n}, {"k", n}, {"context", grid.context}}};
  set_up<double>(call, grid, Library::real, 0, [&](const std::string&, int rows, int cols) {
    return std::pair(Span{rows, block}, Span{cols, block});
  });
  return call;
}

TEST(DropInCases, ReportsTheColumnOfABreakdown) {
  const BlacsGrid grid(MPI_COMM_WORLD, 2, 2, {0, 1, 2, 3});
  for (const char* routine :
       {"getrf", "gesv", "getri", "potrf", "posv", "potri", "trtri", "trtrs", "gels"}) {
    Call<double> call = square_call(routine, grid, 70, 8);
    call.arrays["A"] = Array<double>(grid, {70, 8}, {70, 8}, 0,
                                     [](int i, int j) { return i == j && i != 52 ? 1 : 0; });
    const std::vector<double> b = call.arrays["B"].data;
    call.provide_workspace(Library::drop_in);
    call.bind(Library::drop_in)();
    EXPECT_EQ(call.numbers["info"], 53) << routine;
    EXPECT_EQ(call.arrays["B"].data, b) << routine;
  }
}

TEST(DropInCases, RanksOutsideTheGridGetScalapacksInfo) {
  const BlacsGrid grid(MPI_COMM_WORLD, 1, 2, {3, 1});
  Call<double> call = square_call("getrf", grid, 20, 4);
  call.bind(Library::drop_in)();
  EXPECT_EQ(call.numbers["info"], grid.inside() ? 0 : -602);
}

TEST(DropInCases, RanksThatDisagreeAllGetScalapacksInfo) {
  const BlacsGrid grid(MPI_COMM_WORLD, 2, 2, {0, 1, 2, 3});
  Call<double> call = square_call("potrf", grid, 20, 4);
  if (world_rank() == 2) call.numbers["n"] = 19;
  EXPECT_FALSE(expect_same_outcome(call, false));
}

TEST(DropInCases, RoundsASinglePrecisionQueryUp) {
  const BlacsGrid grid(MPI_COMM_SELF, 1, 1, {0});
  Call<float> call{"geqrf", {{"m", 16777215}, {"n", 1}}};
  call.arrays["A"].descriptor = {1, grid.context, 16777215, 1, 1, 1, 0, 0, 16777215};
  call.bind(Library::drop_in)();
  EXPECT_EQ(call.numbers["info"], 0);
  EXPECT_EQ(call.work[0], 16777218.0F);
}

// The other ranks sleep, so any collective call on the world would hang.
TEST(DropInCases, StaysWithinASubCommunicator) {
  on_first_ranks(2, [](MPI_Comm comm) {
    const BlacsGrid grid(comm, 2, 1, {1, 0});
    EXPECT_TRUE(expect_same_outcome(square_call("gesv", grid, 60, 7), false));
  });
}

TEST(DropInCases, RedistributesBetweenDisjointAndOverlappingGrids) {
  using CInterface = void(int, int, double*, int, int, int*, double*, int, int, int*, int);
  const BlacsGrid all(MPI_COMM_WORLD, 1, 4, {0, 1, 2, 3});
  const BlacsGrid source(MPI_COMM_WORLD, 2, 1, {2, 0});
  for (const std::vector<int>& ranks : {std::vector{1, 3}, {0}, {3, 2, 1}}) {
    const BlacsGrid target(MPI_COMM_WORLD, 1, static_cast<int>(ranks.size()), ranks);
    const auto entry = [](int i, int j) {
      return i >= 0 && j >= 0 && i < 41 && j < 29 ? i + 100.0 * j : -1;
    };
    Array<double> a(source, {41, 3, 5, 1, 2}, {29, 7, 1}, 1, entry);
    Array<double> b(target, {41, 4, 2}, {29, 2, 3, 0, 4}, 2, [](int, int) { return -1; });
    reinterpret_cast<CInterface*>(find_symbol(Library::drop_in, "Cpdgemr2d"))(
        41, 29, a.data.data(), a.i, a.j, a.descriptor.data(), b.data.data(), b.i, b.j,
        b.descriptor.data(), all.context);
    EXPECT_EQ(b.data, Array<double>(target, {41, 4, 2}, {29, 2, 3, 0, 4}, 2, entry).data);
  }
}

TEST(DropInCases, GridsComeAndGoWithoutATrace) {
  const char* const asked = std::getenv("MESHLA_TEST_GRID_ROUNDS");
  const Index rounds = asked != nullptr ? std::stol(asked) : 600;
  on_first_ranks(2, [&](MPI_Comm comm) {
    // Fortran handles are the lowest free slots of a table, so a leaked communicator raises them.
    const auto footprint = [&] {
      MPI_Comm probe = MPI_COMM_NULL;
      MPI_Comm_dup(comm, &probe);
      const std::pair used(MPI_Comm_c2f(probe), mallinfo2().uordblks + mallinfo2().hblkhd);
      MPI_Comm_free(&probe);
      return used;
    };
    auto early = footprint();
    for (Index round = 0; round < rounds; ++round) {
      if (round == 100) early = footprint();
      // The context number comes back with another shape.
      const int rows = 1 + static_cast<int>(round % 2);
      const BlacsGrid grid(comm, rows, 2 / rows, {0, 1});
      expect_same_outcome(square_call("gemm", grid, 6, 2), false);
    }
    const auto late = footprint();
    EXPECT_EQ(late.first, early.first);
    EXPECT_LT(late.second, early.second + 100000);
  });
}

}  // namespace
}  // namespace meshla::test

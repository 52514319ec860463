// Times each routine of the drop-in beside ScaLAPACK's, on the caller's layout, in double
// precision. getrf/api, potrf/api and geqrf/api time it beside meshla's own API instead.
// Usage: mpirun -np RANKS drop_in_bench N[,N...] [ROUTINE...]
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "meshla/factor.hpp"
#include "tests/apps/scalapack/calls.hpp"

namespace meshla::test {
namespace {

/// Gets its input ready, and returns the seconds of one call.
using Timed = std::function<double()>;

double time_call(const std::function<void()>& run) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  run();
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

/// The other side's best time over the drop-in's, taking turns.
double speed_ratio(const Timed& other, const Timed& drop_in) {
  double theirs = 1e9;
  double ours = 1e9;
  for (int turn = 0; turn < 3 || (turn < 100 && turn * theirs < 0.02); ++turn) {
    theirs = std::min(theirs, other());
    ours = std::min(ours, drop_in());
  }
  return theirs / ours;
}

/// Solves have one right-hand side.
Call<double> make_call(const std::string& routine, const BlacsGrid& grid, int n, int block) {
  const bool solve = routine.ends_with("trs") || routine.ends_with("sv") || routine == "gels";
  Call<double> call{routine, {{"m", n}, {"n", n}, {"k", solve ? 1 : n}, {"context", grid.context}}};
  set_up<double>(call, grid, Library::drop_in, 0, [&](const std::string& name, int rows, int cols) {
    const int own = routine == "gemr2d" && name == "B" ? 48 : block;
    return std::pair(Span{rows, own}, Span{cols, own});
  });
  call.provide_workspace(Library::real);
  return call;
}

/// The same factorization of the same entries, in a Matrix with the same layout.
double time_api(const Call<double>& fresh, const Matrix<double>& a) {
  const Array<double>& input = fresh.arrays.at("A");
  const View<double> local = a.local();
  a.grid().backend().queue().upload(
      View(input.data.data(), local.rows(), local.cols(), input.descriptor[8]), local);
  return time_call([&] {
    if (fresh.routine == "getrf") factor_lu(a);
    if (fresh.routine == "potrf") factor_cholesky(a);
    if (fresh.routine == "geqrf") factor_qr(a);
  });
}

enum class Rival { scalapack, api };

double measure(Rival rival, const std::string& routine, const BlacsGrid& grid, int n, int block) {
  const Call<double> fresh = make_call(routine, grid, n, block);
  Call<double> call = fresh;
  const auto through = [&](Library library) -> Timed {
    return [&, library] {
      for (const auto& array : fresh.arrays) call.arrays[array.first].data = array.second.data;
      call.ipiv = fresh.ipiv;
      return time_call(call.bind(library));
    };
  };
  if (rival == Rival::scalapack)
    return speed_ratio(through(Library::real), through(Library::drop_in));
  const Matrix<double> a(Grid(MPI_COMM_WORLD, {.shape = GridShape{grid.rows, grid.cols}}), n, n,
                         {block, block});
  return speed_ratio([&] { return time_api(fresh, a); }, through(Library::drop_in));
}

void print_table(int n, const std::vector<std::string>& routines) {
  int ranks = 0;
  int rank = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  const BlacsGrid wide(MPI_COMM_WORLD, 1, ranks, order);
  const BlacsGrid tall(MPI_COMM_WORLD, ranks, 1, order);
  if (rank == 0)
    fmt::print("n = {}: speed-up with nb = 32, 64, 256 on 1x{}, then on {}x1\n", n, ranks, ranks);
  for (const std::string& routine : routines) {
    const std::size_t slash = routine.find("/api");
    const Rival rival = slash == std::string::npos ? Rival::scalapack : Rival::api;
    std::string line = fmt::format("{:10}", routine);
    for (const BlacsGrid* grid : {&wide, &tall}) {
      for (const int block : {32, 64, 256})
        line += fmt::format("{:7.2f}", measure(rival, routine.substr(0, slash), *grid, n, block));
    }
    if (rank == 0) fmt::print("{}\n", line);
  }
}

}  // namespace
}  // namespace meshla::test

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  std::vector<std::string> routines(argv + std::min(argc, 2), argv + argc);
  for (const auto& signature : meshla::test::signatures) {
    if (argc <= 2 && signature.first != "herk") routines.push_back(signature.first);
  }
  if (argc <= 2) routines.insert(routines.end(), {"getrf/api", "potrf/api", "geqrf/api"});
  std::istringstream sizes(argc > 1 ? argv[1] : "64,256,1024");
  for (std::string n; std::getline(sizes, n, ',');)
    meshla::test::print_table(std::stoi(n), routines);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}

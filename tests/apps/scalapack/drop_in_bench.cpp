// Times each routine of the drop-in beside ScaLAPACK's, on the caller's layout, in double
// precision. Usage: mpirun -np RANKS drop_in_bench N[,N...] [ROUTINE...]
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tests/apps/scalapack/calls.hpp"

namespace meshla::test {
namespace {

double time_once(const Call<double>& fresh, Call<double>& call, Library library) {
  for (const auto& array : fresh.arrays) call.arrays[array.first].data = array.second.data;
  call.ipiv = fresh.ipiv;
  const auto run = call.bind(library);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  run();
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

/// ScaLAPACK's best time over the drop-in's, taking turns. Solves have one right-hand side.
double speed_up(const std::string& routine, const BlacsGrid& grid, int n, int block) {
  const bool solve = routine.ends_with("trs") || routine.ends_with("sv") || routine == "gels";
  Call<double> fresh{routine,
                     {{"m", n}, {"n", n}, {"k", solve ? 1 : n}, {"context", grid.context}}};
  set_up<double>(fresh, grid, Library::drop_in, 0,
                 [&](const std::string& name, int rows, int cols) {
                   const int own = routine == "gemr2d" && name == "B" ? 48 : block;
                   return std::pair(Span{rows, own}, Span{cols, own});
                 });
  fresh.provide_workspace(Library::real);
  Call<double> call = fresh;
  double theirs = 1e9;
  double ours = 1e9;
  for (int turn = 0; turn < 2 || (turn < 30 && turn * theirs < 0.01); ++turn) {
    theirs = std::min(theirs, time_once(fresh, call, Library::real));
    ours = std::min(ours, time_once(fresh, call, Library::drop_in));
  }
  return theirs / ours;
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
    std::string line = fmt::format("{:8}", routine);
    for (const BlacsGrid* grid : {&wide, &tall}) {
      for (const int block : {32, 64, 256})
        line += fmt::format("{:7.2f}", speed_up(routine, *grid, n, block));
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
  std::istringstream sizes(argc > 1 ? argv[1] : "64,256,1024");
  for (std::string n; std::getline(sizes, n, ',');)
    meshla::test::print_table(std::stoi(n), routines);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}

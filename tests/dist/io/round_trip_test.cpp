#include <sys/resource.h>

#include <csignal>
#include <numbers>

#include "meshla/generators.hpp"
#include "tests/dist/io/fixture.hpp"
#include "tests/support/late_backend.hpp"
#include "tests/support/mpi.hpp"
#include "tests/support/random.hpp"

namespace meshla::test {
namespace {

using RoundTrip = FileTest;
using Write = FileTest;
using Generators = FileTest;

/// Calls `body` with each grid shape for the world, in turn with ordinary and device-like memory.
void for_each_grid(const std::function<void(const Grid&)>& body) {
  for (int rows = 1; rows <= world_size(); ++rows) {
    if (world_size() % rows != 0) continue;
    const GridShape shape{rows, world_size() / rows};
    MESHLA_TRACE(shape.rows, shape.cols);
    body(grid_with_tiny_pieces(MPI_COMM_WORLD, {.shape = shape}));
    if (shape.rows != shape.cols) continue;
    body(grid_with_tiny_pieces(MPI_COMM_WORLD,
                               {.shape = shape, .custom_backend = make_late_backend()}));
  }
}

Layout any_layout(Random& random, const Grid& grid) {
  return {random.between(1, 5), random.between(1, 5),
          static_cast<int>(random.between(0, grid.shape().rows - 1)),
          static_cast<int>(random.between(0, grid.shape().cols - 1))};
}

Dense read_any(Random& random, const Grid& grid, const std::string& source) {
  Dense read(0, 0);
  random.type().dispatch(
      [&]<class T>() { read = contents(read_matrix<T>(grid, source, any_layout(random, grid))); });
  return read;
}

TEST_F(RoundTrip, BlocksOfAwkwardShapesInAnyLayout) {
  const std::vector<std::pair<Index, Index>> shapes{{0, 0},  {0, 3},  {3, 0}, {1, 1},
                                                    {61, 1}, {1, 61}, {5, 7}, {13, 5}};
  for_each_type(1, [&](Random& random) {
    for_each_grid([&](const Grid& any_grid) {
      for (const auto& shape : shapes) {
        const std::string path = dir.file(random.pick({"a.mtx", "a.mtx.gz", "a.npy"}));
        SCOPED_TRACE(fmt::format("{} x {} in {}", shape.first, shape.second, path));
        const Dense whole = random.matrix(shape.first + 2, shape.second + 1);
        const Range rows{2, whole.rows()};
        const Range cols{1, whole.cols()};
        random.type().dispatch([&]<class T>() {
          const Matrix<T> a(any_grid, whole.rows(), whole.cols(), any_layout(random, any_grid));
          set_entries(a, [&](Index i, Index j) { return narrow<T>(whole(i, j)); });
          write_matrix(a.block(rows, cols), path);
        });
        EXPECT_TRUE(same(read_any(random, any_grid, path), whole.block(rows, cols)));
      }
    });
  });
}

TEST_F(RoundTrip, RowMajorArraysOfManyPieces) {
  Random random(2);
  for_each_grid([&](const Grid& any_grid) {
    for (const Index cols : {2, 5, 29}) {
      const Dense a = random.matrix(9, cols);
      std::string bytes;
      for (Index k = 0; k < a.rows() * cols; ++k) bytes += binary({a(k / cols, k % cols).real()});
      const std::string file = npy("<f8", 'C', fmt::format("(9, {})", cols), bytes);
      EXPECT_TRUE(same(read_any(random, any_grid, dir.write("a.npy", file)), a));
    }
  });
}

/// Checks an array file, and a coordinate file in a shuffled order, of one lower triangle.
void expect_triangle_read(Random& random, const Grid& grid, const TempDir& dir, Index n,
                          const std::string& symmetry) {
  SCOPED_TRACE(fmt::format("{} of order {}", symmetry, n));
  const bool skew = symmetry == "skew-symmetric";
  const bool hermitian = symmetry == "hermitian";
  Dense a(n, n);
  std::string values;
  std::vector<std::string> lines;
  for (Index j = 0; j < n; ++j) {
    for (Index i = skew ? j + 1 : j; i < n; ++i) {
      const Wide value = hermitian && i == j ? random.entry().real() : random.entry();
      a(j, i) = skew ? -value : (hermitian ? std::conj(value) : value);
      a(i, j) = value;
      const std::string text = fmt::format("{} {}\n", value.real(), value.imag());
      values += text;
      lines.insert(lines.begin() + random.between(0, std::ssize(lines)),
                   fmt::format("{} {} {}", i + 1, j + 1, text));
    }
  }
  for (const std::string& file :
       {mtx("array complex " + symmetry, fmt::format("{0} {0}\n{1}", n, values)),
        mtx("coordinate complex " + symmetry,
            fmt::format("{0} {0} {1}\n{2}", n, lines.size(), fmt::join(lines, "")))}) {
    EXPECT_TRUE(same(read_any(random, grid, dir.write("a.mtx", file)), a));
  }
}

TEST_F(RoundTrip, TrianglesOfManyPieces) {
  Random random(3, {.is_complex = true});
  for_each_grid([&](const Grid& any_grid) {
    for (const char* symmetry : {"symmetric", "skew-symmetric", "hermitian"}) {
      for (const Index n : {1, 4, 5, 14}) expect_triangle_read(random, any_grid, dir, n, symmetry);
    }
  });
}

TEST_F(RoundTrip, FullSizedPiecesOnAnyNumberOfRanks) {
  on_first_ranks(std::min(3, world_size()), [&](MPI_Comm comm) {
    const Grid tuned(comm);
    const auto a = read_matrix<double>(tuned, "random:70001x3");
    for (const char* name : {"a.mtx", "a.mtx.gz", "a.npy"}) {
      write_matrix(a, dir.file(name));
      EXPECT_TRUE(gather(read_matrix<double>(tuned, dir.file(name))) == gather(a)) << name;
    }
  });
}

TEST_F(Write, FilesAreAsOtherProgramsExpect) {
  const Matrix<double> a(grid, 2, 2, {1, 1});
  set_entries(a, [](Index i, Index j) { return 0.1 * static_cast<double>(1 + i + 2 * j); });
  const auto written = [&](Index cols, const char* name, const WriteOptions& options) {
    write_matrix(a.col_block({0, cols}), dir.file(name), options);
    return read_file(dir.file(name));
  };
  const std::string column = binary({0.1, 0.2});
  EXPECT_EQ(written(2, "a.mtx", {}),
            mtx("array real general", "2 2\n0.1\n0.2\n0.30000000000000004\n0.4\n"));
  EXPECT_EQ(written(2, "a.npy", {.one_dimensional = true}),
            npy("<f8", 'F', "(2, 2)", column + binary({0.1 * 3, 0.4})));
  EXPECT_EQ(written(1, "b.npy", {}), npy("<f8", 'C', "(2, 1)", column));
  EXPECT_EQ(written(1, "c.npy", {.one_dimensional = true}), npy("<f8", 'C', "(2,)", column));
}

Index count_files(const TempDir& dir) {
  MPI_Barrier(MPI_COMM_WORLD);
  return std::distance(std::filesystem::directory_iterator(dir.path()), {});
}

TEST_F(Write, AnUnwritablePathIsOneErrorOnAllRanksBeforeAnyWork) {
  const std::string existing = dir.write("folder.mtx/old.mtx", "old");
  const Matrix<double> a(grid, 1, 1);
  const auto expect_refused = [&](const char* name, const std::string& cause) {
    const auto refusal = fails_with(Error::Kind::input, name + ("\": cannot write: " + cause));
    EXPECT_THAT([&] { check_writable(MPI_COMM_WORLD, dir.file(name)); }, refusal);
    EXPECT_THAT([&] { write_matrix(a, dir.file(name)); }, refusal);
  };
  expect_refused("absent/x.mtx", "No such file");
  expect_refused("folder.mtx", "it is a directory");
  expect_refused("x.csv", "the name must end in .mtx, .mtx.gz or .npy");

  check_writable(MPI_COMM_WORLD, dir.file("new.npy"));
  check_writable(MPI_COMM_WORLD, existing);
  EXPECT_EQ(count_files(dir), 1);
  EXPECT_EQ(read_file(existing), "old");
}

TEST_F(Write, RunningOutOfSpaceLeavesTheOldFileAndNothingElse) {
  const std::string path = dir.write("x.mtx", "old");
  const auto a = read_matrix<double>(grid, "random:20");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{4096, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const auto write_within_limit = [&] {
    setrlimit(RLIMIT_FSIZE, &tight);
    const std::shared_ptr<void> restore(nullptr, [&](void*) { setrlimit(RLIMIT_FSIZE, &before); });
    write_matrix(a, path);
  };
  EXPECT_THAT(write_within_limit, fails_with(Error::Kind::resource, "x.mtx\": cannot write"));
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(count_files(dir), 1);
  EXPECT_EQ(read_file(path), "old");
}

TEST_F(Generators, EntriesDoNotDependOnGridOrLayout) {
  const Grid alone(MPI_COMM_SELF);
  for_each_type(4, [&](Random& random) {
    for_each_grid([&](const Grid& any_grid) {
      for (const char* source : {"random:0", "random:7x11", "spd:9", "poisson3d:2"}) {
        const Dense expected = read_any(random, alone, source);
        EXPECT_TRUE(same(read_any(random, any_grid, source), expected)) << source;
      }
    });
  });
}

TEST_F(Generators, RandomEntriesAreUniformAndUnrelated) {
  const Grid alone(MPI_COMM_SELF);
  const auto a = read_matrix<Wide>(alone, "random:201");
  const Dense x = contents(a);
  fill_random(a, 1);
  const Dense reseeded = contents(a);
  const auto expect_mean = [](double expected, const std::function<double(Index, Index)>& term) {
    double sum = 0;
    for (Index k = 0; k < 40000; ++k) sum += term(k % 200, k / 200);
    EXPECT_NEAR(sum / 40000, expected, 0.005);
  };
  EXPECT_LE(x.largest_magnitude(), std::numbers::sqrt2 / 2);
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real(); });
  expect_mean(1. / 6, [&](Index i, Index j) { return std::norm(x(i, j)); });
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real() * x(i, j).imag(); });
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real() * x(i + 1, j).real(); });
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real() * x(i, j + 1).real(); });
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real() * x(j, i).real(); });
  expect_mean(0, [&](Index i, Index j) { return x(i, j).real() * reseeded(i, j).real(); });
}

TEST_F(Generators, SpdIsHermitianWithADominantDiagonal) {
  for_each_type(5, [&](Random& random) {
    for (const char* source : {"spd:1", "spd:2", "spd:30"}) {
      const Dense a = read_any(random, grid, source);
      EXPECT_TRUE(same(a, op_of(Op::adjoint, a)));
      for (Index i = 0; i < a.rows(); ++i) {
        double others = 0;
        for (Index j = 0; j < a.cols(); ++j) others += j == i ? 0 : std::abs(a(i, j));
        EXPECT_GT(a(i, i).real(), others);
      }
    }
  });
  EXPECT_THAT([&] { fill_spd(Matrix<double>(grid, 2, 3)); },
              fails_with(Error::Kind::input, "2 x 3"));
}

TEST_F(Generators, PoissonCouplesNeighboursInTheCube) {
  for (const Index n : {1, 2, 4}) {
    const Dense expected(n * n * n, n * n * n, [n](Index p, Index q) {
      const Index distance = std::abs(p % n - q % n) + std::abs(p / n % n - q / n % n) +
                             std::abs(p / n / n - q / n / n);
      return distance == 0 ? 6 : (distance == 1 ? -1 : 0);
    });
    EXPECT_TRUE(same(contents(read_matrix<float>(grid, fmt::format("poisson3d:{}", n))), expected));
  }
}

TEST_F(Generators, AnEmptyMatrixCostsNothingHoweverLong) {
  for (const char* source : {"random:100000000000000x0", "random:0x100000000000000"}) {
    write_matrix(read_matrix<double>(grid, source), dir.file("a.npy"));
    const auto a = read_matrix<double>(grid, dir.file("a.npy"));
    EXPECT_EQ(a.rows() + a.cols(), 100'000'000'000'000);
  }
}

TEST_F(Generators, MalformedOrHugeOnesAreRefused) {
  const auto reading = [&](const char* source) {
    return [this, source] { read_matrix<double>(grid, source); };
  };
  for (const char* source : {"random:", "random:-3", "random:4k", "random:3x", "random:2x2x2",
                             "random:1e3", "random:99999999999999999999", "rand:3"}) {
    EXPECT_THAT(reading(source), fails_with(Error::Kind::input, "expected random:N")) << source;
  }
  EXPECT_THAT(reading("spd:3x4"), fails_with(Error::Kind::input, "\"spd:3x4\": expected spd:N"));
  EXPECT_THAT(reading("poisson3d:3000000"), fails_with(Error::Kind::input, "from 0 to 40000"));
  for (const char* source : {"random:100000000000000", "poisson3d:1000"}) {
    EXPECT_THAT(reading(source), fails_with(Error::Kind::resource, source));
  }
}

}  // namespace
}  // namespace meshla::test

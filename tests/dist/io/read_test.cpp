#include <sys/resource.h>

#include "meshla/sparse.hpp"
#include "src/formats/gzip.hpp"
#include "tests/dist/io/fixture.hpp"

namespace meshla::test {
namespace {

using namespace std::complex_literals;
using Rows = std::vector<std::vector<Wide>>;

class Read : public FileTest {
 protected:
  template <Scalar T = Wide>
  Dense read(const std::string& file) {
    return contents(read_matrix<T>(grid, dir.write("a.mtx", file), {1, 1}));
  }

  template <Scalar T = Wide>
  Dense read_sparse(const std::string& file) {
    return contents(read_sparse_matrix<T>(grid, dir.write("a.mtx", file)).to_dense());
  }

  void expect_read(const std::string& file, const Rows& rows) {
    EXPECT_TRUE(same(read(file), Dense::from_rows(rows))) << file;
    EXPECT_TRUE(same(read_sparse(file), Dense::from_rows(rows))) << file;
  }

  template <Scalar T = Wide>
  void expect_refused(const std::string& file, const std::string& message) {
    const auto is_refused = fails_with(Error::Kind::input, "a.mtx\": " + message);
    EXPECT_THAT([&] { read<T>(file); }, is_refused);
    EXPECT_THAT([&] { read_sparse<T>(file); }, is_refused);
  }
};

std::string general(std::string_view body) { return mtx("coordinate real general", body); }
std::string symmetric(std::string_view body) { return mtx("coordinate real symmetric", body); }

std::string repeated(std::string_view line, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += line;
  return text;
}

TEST_F(Read, DialectsReadAsTheCleanFile) {
  const std::string body = "2 2 3\n1 1 1.5\n2 1 3\n2 2 0.015\n";
  for (const std::string& file : {
           general(body),
           formats::gzip(general(body)),
           "\xef\xbb\xbf" + general(body),
           "%%MATRIXMARKET Matrix COORDINATE Real General\n" + body,
           "%MatrixMarket matrix coordinate real general \n" + body,
           mtx("coordinate real general\r", "%\r\n2 2 3\r\n1 1 1.5\r\n\r\n2 1 3\r\n2 2 0.015\r\n"),
           mtx("coordinate\treal\tgeneral", "\t2\t2\t3\n  1\t1 \t1.5\t\n2\t1\t3\n2\t2\t.015\n"),
           general("\n% a\n \n2 2 3\n\n1 1 1.5 % b\n\t\n% c\n2 1 3\n2 2 0.015\n\n\n% d"),
           general("2 2 3\n+1 01 +1.5\n2 1 3.\n2 2 1.5D-02"),
       }) {
    expect_read(file, {{1.5, 0}, {3, 0.015}});
  }
}

TEST_F(Read, ArraysOfEachFieldAndSymmetry) {
  expect_read(mtx("array real general", "2 3\n1\n2\n3\n4\n5\n6.5\n"), {{1, 3, 5}, {2, 4, 6.5}});
  expect_read(mtx("array integer symmetric", "2 2\n1\n2\n3\n"), {{1, 2}, {2, 3}});
  expect_read(mtx("array real skew-symmetric", "3 3\n1\n2\n3\n"),
              {{0, -1, -2}, {1, 0, -3}, {2, 3, 0}});
  expect_read(mtx("array complex general", "1 2\n1 2\n3 4\n"), {{1. + 2i, 3. + 4i}});
  expect_read(mtx("array complex symmetric", "2 2\n1 1\n0 2\n3 0\n"), {{1. + 1i, 2i}, {2i, 3}});
  expect_read(mtx("array complex hermitian", "2 2\n1 0\n0 2\n3 0\n"), {{1, -2i}, {2i, 3}});
}

TEST_F(Read, CoordinatesOfEachFieldAndSymmetry) {
  expect_read(mtx("coordinate integer general", "2 3 2\n1 3 -4\n2 1 5\n"), {{0, 0, -4}, {5, 0, 0}});
  expect_read(mtx("coordinate pattern general", "2 2 1\n1 2\n"), {{0, 1}, {0, 0}});
  expect_read(mtx("coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n"), {{1, 1}, {1, 0}});
  expect_read(symmetric("2 2 3\n1 1 1\n2 1 2\n2 2 3\n"), {{1, 2}, {2, 3}});
  expect_read(mtx("coordinate real skew-symmetric", "2 2 2\n1 1 0\n2 1 2\n"), {{0, -2}, {2, 0}});
  expect_read(mtx("coordinate complex hermitian", "2 2 2\n1 1 1 0\n2 1 0 2\n"),
              {{1, -2i}, {2i, 0}});
  expect_read(general("1 2 0\n"), {{0, 0}});
}

TEST_F(Read, RepeatsAreSummedInTheOrderOfTheFile) {
  expect_read(general("2 2 3\n2 1 1\n1 1 5\n2 1 0.5\n"), {{5, 0}, {1.5, 0}});
  // The ones between the large terms are lost to rounding, and only those.
  const std::string ones = repeated("2 2 1\n", 20);
  expect_read(general("2 2 42\n2 2 1e30\n" + ones + "2 2 -1e30\n" + ones), {{0, 0}, {0, 20}});
}

TEST_F(Read, AnUpperTriangleReadsAsTheLower) {
  expect_read(symmetric("2 2 2\n1 2 2\n2 2 3\n"), {{0, 2}, {2, 3}});
  expect_read(mtx("coordinate complex hermitian", "2 2 1\n1 2 0 2\n"), {{0, 2i}, {-2i, 0}});
  expect_read(symmetric("3 3 2\n1 2 4\n3 1 5\n"), {{0, 4, 5}, {4, 0, 0}, {5, 0, 0}});
}

TEST_F(Read, BothTrianglesAreRefusedAtTheFirstClash) {
  expect_refused(symmetric("2 2 2\n2 1 7\n1 2 7\n"), "line 4: both (2, 1) and (1, 2) are stored");
  expect_refused(symmetric("3 3 34\n2 3 0\n3 1 1\n" + repeated("1 1 1\n", 30) + "3 2 1\n1 3 1\n"),
                 "line 35: both (2, 3) and (3, 2) are stored");
}

TEST_F(Read, BadEntriesNameTheLineAndTheCause) {
  expect_refused(general("2 2 3\n1 1 1\n2 2 1\n"),
                 "line 4: too few entries: the file ends after 2");
  expect_refused(general("2 2 1\n1 1 1\n\n2 2 1\n"), "line 5: too many entries");
  expect_refused(mtx("array real general", "2 1\n1\n"), "line 3: too few entries");
  expect_refused(mtx("array real symmetric", "2 2\n1\n2\n2\n3\n"), "line 6: too many entries");
  expect_refused(general("2 3 1\n0 1 1\n"),
                 "line 3: the row index is \"0\", but must be an integer from 1 to 2");
  expect_refused(general("3 2 1\n1 3 1\n"), "line 3: the column index is \"3\"");
  expect_refused(general("2 2 1\n1 1.5\n"), "line 3: the column index is \"1.5\"");
  expect_refused(general("2 2 1\n1 1 1,5\n"), "line 3: \"1,5\" is not a number (write decimals");
  expect_refused(general("2 2 1\n1 1 NaN\n"), "line 3: \"NaN\" is not a finite number");
  expect_refused(general("2 2 1\n1 1 -Inf\n"), "line 3: \"-Inf\" is not a finite number");
  expect_refused(general("2 2 2\n1 1\n2 2 1\n"), "line 3: a value is missing");
  expect_refused(general("2 2 1\n1 1 1 2\n"), "line 3: expected only two indices and a real value");
  expect_refused(mtx("array real general", "2 2\n1 2\n3 4\n"), "line 3: expected only one real");
  expect_refused(mtx("coordinate real skew-symmetric", "1 1 1\n1 1 1\n"), "line 3: the diagonal");
  expect_refused(general("2 2 2\n2 2 1e308\n2 2 1e308\n"),
                 "line 4: the sum of the repeats of (2, 2) overflows");
  expect_refused<float>(general("1 1 1\n1 1 1e39\n"), "line 3: \"1e39\" is outside the range");
  expect_refused<double>(mtx("array complex general", "1 1\n1 0\n"), "its entries are complex");
}

TEST_F(Read, TheEarliestBadLineIsNamedWhicheverRankParsesIt) {
  for (int good = 0; good < 60; good += 7) {
    const std::string values = repeated("1\n\n", good) + "first\n" + repeated("later\n", 30);
    expect_refused(mtx("array real general", "10 10\n" + values),
                   fmt::format("line {}: \"first\"", 3 + 2 * good));
  }
}

TEST_F(Read, AFaultInALongFileHasItsLineWhereverTheRanksSplitIt) {
  for (int good = 200; good < 260; good += 7) {
    const std::string start =
        mtx("array real general", "20 20\n" + repeated("1\n% a comment\r\n", good));
    const int line = 3 + 2 * good;
    expect_refused(
        start, fmt::format("line {}: too few entries: the file ends after {} of", line - 1, good));
    expect_refused(start + repeated("1\n", 401 - good),
                   fmt::format("line {}: too many entries", line + 400 - good));
    expect_refused(start + std::string(300'000, '1'),
                   fmt::format("line {}: the line is longer", line));
  }
}

TEST_F(Read, OnlyRankZerosFileCounts) {
  const auto file_of = [&](const std::string& value) {
    return dir.write(value + ".mtx",
                     mtx("array real general", "50 1\n" + repeated(value + "\n", 50)));
  };
  const std::string ones = file_of("1");
  for (const std::string& elsewhere : {file_of("2"), dir.file("absent.mtx")}) {
    EXPECT_EQ(gather(read_matrix<double>(grid, grid.rank() == 0 ? ones : elsewhere)),
              std::vector<double>(50, 1));
  }
}

TEST_F(Read, ACutGzipStreamNamesTheLine) {
  const std::string start = formats::gzip(general("2 2 3\n1 1 1\n"));
  expect_refused(start + formats::gzip("2 1 1\n2 2 1\n").substr(0, 11),
                 "line 4: the gzip stream is cut short");
}

TEST_F(Read, AHugeSizeLineIsRefusedWithoutAllocating) {
  const auto peak_kibibytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kibibytes();
  const std::string entries = "\n1 1 1\n2 2 1\n3 3 1\n";
  expect_refused(general("3 3 1000000000000" + entries), "line 2: too few entries");
  expect_refused(general("99999999999999999999 3 3" + entries), "line 2: the number of rows");
  for (const std::string size : {"1000000000000 1000000000000", "1000000000000 1", "20000 20000"}) {
    const std::string file = mtx("array real general", size + "\n1\n2\n3\n");
    expect_refused(file, "line 2: too few entries");
    expect_refused(formats::gzip(file), "line 2: too few entries");
  }
  expect_refused(npy("<f8", 'C', "(20000, 20000)", binary({1., 2., 3.})), "too few entries");
  EXPECT_THAT([&] { read(general("1000000000000 1000000000000 3" + entries)); },
              fails_with(Error::Kind::resource, "a.mtx"));
  EXPECT_LT(peak_kibibytes() - before, 50'000);
}

TEST_F(Read, AMissingFileIsOneErrorOnAllRanks) {
  const auto missing = fails_with(Error::Kind::input, "\\x1b{}.mtx\": cannot read: No such file");
  EXPECT_THAT([&] { describe_matrix(MPI_COMM_WORLD, dir.file("\x1b{}.mtx")); }, missing);
  EXPECT_THAT([&] { read_matrix<double>(grid, dir.file("\x1b{}.mtx")); }, missing);
  EXPECT_THAT([&] { read_matrix<double>(grid, dir.path()); },
              fails_with(Error::Kind::input, "it is a directory"));
}

TEST_F(Read, NpyInEachOrderAndType) {
  constexpr auto big = std::endian::big;
  const Rows rows{{1, 2, 3}, {4, 5, -6}};
  expect_read(npy("<f8", 'C', "(2, 3)", binary<double>({1, 2, 3, 4, 5, -6})), rows);
  expect_read(npy("<f8", 'F', "(2, 3)", binary<double>({1, 4, 2, 5, 3, -6})), rows);
  expect_read(npy("<f4", 'C', "(2, 3)", binary<float>({1, 2, 3, 4, 5, -6})), rows);
  expect_read(npy("<i8", 'C', "(2, 3)", binary<Index>({1, 2, 3, 4, 5, -6})), rows);
  expect_read(npy(">f8", 'C', "(2, 3)", binary<double>({1, 2, 3, 4, 5, -6}, big)), rows);
  expect_read(npy("<c16", 'C', "(1, 2)", binary<double>({1, 2, 3, 4})), {{1. + 2i, 3. + 4i}});
  expect_read(npy(">c8", 'F', "(1, 2)", binary<float>({1, 2, 3, 4}, big)), {{1. + 2i, 3. + 4i}});
  expect_read(npy("<f8", 'C', "(3,)", binary<double>({1, 2, 3})), {{1}, {2}, {3}});
}

TEST_F(Read, NpyValuesMustBeFiniteInTheTargetType) {
  const std::string with_nan = binary<double>({1, not_a_number.real(), 3, 4});
  expect_refused(npy("<f8", 'C', "(2, 2)", with_nan), "row 1, column 2: nan is not a finite");
  expect_refused(npy("<f8", 'F', "(2, 2)", with_nan), "row 2, column 1: nan is not a finite");
  expect_refused(npy("<c8", 'C', "(2,)", binary<float>({1, 2, 3, HUGE_VALF})),
                 "row 2, column 1: inf");
  expect_refused<float>(npy("<f8", 'C', "(1,)", binary({1e300})),
                        "row 1, column 1: 1e+300 is outside the range of single precision");
}

TEST_F(Read, DescriptionsComeFromTheHeaderAlone) {
  const auto describe = [](const std::string& source) {
    const MatrixDescription a = describe_matrix(MPI_COMM_WORLD, source);
    return std::tuple(a.rows, a.cols, a.is_complex, a.one_dimensional);
  };
  EXPECT_EQ(describe(dir.write("a", mtx("coordinate complex general", "3 5 1\nunread\n"))),
            std::tuple(3, 5, true, false));
  EXPECT_EQ(describe(dir.write("b:2", npy("<f8", 'C', "(2,)", binary({1., 2.})))),
            std::tuple(2, 1, false, true));
  EXPECT_EQ(describe("random:7x2"), std::tuple(7, 2, false, false));
  EXPECT_EQ(describe("poisson3d:1000"), std::tuple(1'000'000'000, 1'000'000'000, false, false));
}

}  // namespace
}  // namespace meshla::test

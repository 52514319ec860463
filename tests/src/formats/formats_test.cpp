#include <sys/stat.h>

#include <bit>
#include <filesystem>
#include <random>
#include <vector>

#include "src/formats/encoding.hpp"
#include "src/formats/file.hpp"
#include "src/formats/gzip.hpp"
#include "tests/src/formats/contents.hpp"
#include "tests/src/formats/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace meshla::formats {
namespace {

using test::binary;
using test::fails_with;
using test::mtx;
using test::npy;
using test::read_file;
using test::TempDir;
using testing::ElementsAre;
namespace fs = std::filesystem;

/// The values of a file in its own order, from a source that yields `step` bytes at a time.
template <Scalar T = double>
std::vector<T> values_in(std::string_view file, std::size_t step = 1 << 20) {
  return test::contents_of<T>(file, step).values;
}

template <Scalar T = double>
void expect_refused(const std::string& file, const std::string& message) {
  EXPECT_THAT([&] { values_in<T>(file); }, fails_with(Error::Kind::input, message));
}

std::string one_value(std::string_view word) {
  return mtx("array real general", fmt::format("1 1\n{}\n", word));
}

std::vector<std::string> files_of_one_to_four() {
  const std::string array = mtx("array real general", "% note\n2 2\n1\n\n2.0\r\n3e0 % three\n4");
  return {array,
          gzip(array),
          gzip(array.substr(0, 50)) + gzip("") + gzip(array.substr(50)),
          mtx("coordinate complex hermitian", "3 3 4\n1 1 1 0\n2 1 2 0\n3 1 3 0\n3 3 4 0\n"),
          npy("<f4", 'C', "(2, 2)", binary<float>({1, 2, 3, 4})),
          gzip(npy("<i2", 'F', "(4,)", binary<short>({1, 2, 3, 4})))};
}

TEST(Streams, MayYieldBytesInAnyPortions) {
  for (const std::string& file : files_of_one_to_four()) {
    for (const std::size_t step : {1, 2, 7, 1000}) {
      EXPECT_THAT(values_in<std::complex<double>>(file, step), ElementsAre(1., 2., 3., 4.));
    }
  }
}

TEST(Streams, EveryCutOfAGzipOrNpyFileIsRefused) {
  for (const std::string& file :
       {gzip(one_value("1.25")), npy("<f8", 'C', "(2,)", binary({1., 2.}))}) {
    for (std::size_t size = 0; size < file.size(); ++size) expect_refused(file.substr(0, size), "");
  }
}

TEST(Streams, AWrongChecksumOrTrailingBytesAreRefused) {
  std::string file = gzip(one_value("1.25"));
  expect_refused(file + "more", "the gzip stream is damaged");
  file[file.size() - 6] ^= 1;
  expect_refused(file, "the gzip stream is damaged: incorrect data check");
}

TEST(Streams, TextIsNeverHeldWithoutBound) {
  expect_refused(one_value(std::string(1 << 20, '1')), "line 3: the line is longer than 256 KiB");
  std::string file = gzip(mtx("array real general", "2 1\n1\n"));
  const std::string comment = gzip(std::string(200'000, '%') + '\n');
  for (int i = 0; i < 400; ++i) file += comment;
  expect_refused(file + gzip("2\n"), "more than 64 MiB of text");
}

TEST(Streams, MutatedFilesGiveFiniteValuesOrAPrintableInputError) {
  std::mt19937 random(1);
  const std::string_view likely = "0123456789 \n\r%-+.eD,'()";
  int refused = 0;
  for (const std::string& original : files_of_one_to_four()) {
    for (int trial = 0; trial < 1000; ++trial) {
      std::string file = original;
      for (auto edits = random() % 3 + 1; edits > 0; --edits) {
        const char c =
            trial % 2 == 0 ? likely[random() % likely.size()] : static_cast<char>(random());
        const std::size_t at = random() % file.size();
        const std::size_t removed = random() % 2;
        file.replace(at, removed, random() % 3, c);
      }
      try {
        for (const auto value : values_in<std::complex<float>>(file)) {
          ASSERT_TRUE(std::isfinite(value.real()) && std::isfinite(value.imag()));
        }
      } catch (const Error& error) {
        ++refused;
        ASSERT_EQ(error.kind(), Error::Kind::input);
        for (const char c : std::string_view(error.what())) ASSERT_TRUE(c >= ' ' && c <= '~');
      }
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Numbers, UnderflowRoundsAndOverflowIsRefused) {
  EXPECT_THAT(values_in(one_value("5e-324")), ElementsAre(5e-324));
  EXPECT_THAT(values_in(one_value("-1e-400")), ElementsAre(0));
  EXPECT_THAT(values_in(one_value("5.5e-67755")), ElementsAre(0));
  EXPECT_THAT(values_in<float>(one_value("1d-50")), ElementsAre(0));
  expect_refused(one_value("1e309"), "\"1e309\" is outside the range of double precision");
  expect_refused(one_value("1e99999999999"), "outside the range");
  expect_refused(one_value("1" + std::string(9000, '0') + "e-1000"), "outside the range");
  expect_refused<float>(one_value("-4e38"), "outside the range of single precision");
}

TEST(Numbers, NothingIsReadInPart) {
  for (const char* word :
       {"1.5x", "1e", "1.5-102", "0x10", "+-1", "++1", "+", ".", "1_000", "1/2"}) {
    expect_refused(one_value(word), fmt::format("line 3: \"{}\" is not a number", word));
  }
  expect_refused(one_value("\x1b[2J{}"), "\"\\x1b[2J{}\" is not a number");
}

template <class R, class Bits>
void expect_every_bit_survives() {
  using Limits = std::numeric_limits<R>;
  std::vector<R> values{-R{0}, Limits::lowest(), -Limits::min(), Limits::denorm_min()};
  for (std::mt19937_64 random(2); values.size() < 5000;) {
    const auto value = std::bit_cast<R>(static_cast<Bits>(random()));
    if (std::isfinite(value)) values.push_back(value);
  }
  for (const char* path : {"x.mtx", "x.MTX.GZ", "x.npy"}) {
    const Encoding encoding = Encoding::for_path(path);
    std::string body;
    encoding.encode<R>(values, body);
    const auto read = values_in<R>(encoding.header<R>(std::ssize(values), 1, false) + body);
    EXPECT_TRUE(std::equal(read.begin(), read.end(), values.begin(), values.end(), [](R a, R b) {
      return std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b);
    })) << path;
  }
}

TEST(Numbers, EveryBitSurvivesARoundTrip) {
  expect_every_bit_survives<float, std::uint32_t>();
  expect_every_bit_survives<double, std::uint64_t>();
}

TEST(MatrixMarket, BadHeadersAreExplained) {
  expect_refused("", "the file is empty");
  expect_refused("1 2\n3 4\n", "line 1: expected a %%MatrixMarket banner");
  expect_refused("PK\3\4", ".npz archive");
  expect_refused(mtx("array real", "1 1\n1\n"), "line 1: the banner's symmetry is missing");
  expect_refused(mtx("array real general\r1 1\r1\r", ""), "line 1: it ends in a lone CR");
  expect_refused(mtx("array real general 1 1\r", "1\r\n"), "line 1: \"1\" follows the five words");
  expect_refused(mtx("sparse real general", ""), "\"sparse\"; expected array, coordinate");
  expect_refused(mtx("array pattern general", "1 1\n"), "must be in coordinate format");
  expect_refused(mtx("array real general", "% only\n"), "line 2: the file ends before the size");
  expect_refused(mtx("array real general", "1 1 1\n1\n"), "line 2: expected only the rows and");
  expect_refused(mtx("array real general", "-1 1\n"), "line 2: the number of rows is \"-1\"");
  expect_refused(mtx("array real symmetric", "2 1\n"), "must be square, not 2 x 1");
  expect_refused(mtx("coordinate real general", "1 1\n"), "the number of entries is missing");
}

TEST(Npy, ReadsEachNumericTypeAndVersion) {
  const auto read = [](std::string_view descr, const std::string& bytes) {
    return values_in(npy(descr, 'C', "(2,)", bytes));
  };
  EXPECT_THAT(read("|i1", "\x01\xff"), ElementsAre(1, -1));
  EXPECT_THAT(read("|u1", "\x01\xff"), ElementsAre(1, 255));
  EXPECT_THAT(read("|b1", binary<bool>({false, true})), ElementsAre(0, 1));
  EXPECT_THAT(read("|b1", "\x02\xff"), ElementsAre(1, 1));
  EXPECT_THAT(read(">i2", "\x01\x02\xff\xfe"), ElementsAre(258, -2));
  EXPECT_THAT(read("<u2", "\x01\x02\xff\xff"), ElementsAre(513, 65535));
  EXPECT_THAT(read("<i4", binary({7, -7})), ElementsAre(7, -7));
  EXPECT_THAT(read("<u4", binary({7, -1})), ElementsAre(7, 0xffffffff));
  EXPECT_THAT(read("<u8", binary<Index>({7, -1})), ElementsAre(7, 0x1p64));

  const std::string text = R"({"shape":(1L,1L),"fortran_order":True,"descr":"<f8"})";
  const std::string length = binary({static_cast<int>(text.size())});
  EXPECT_THAT(values_in(std::string("\x93NUMPY\2") + '\0' + length + text + binary({2.5})),
              ElementsAre(2.5));
}

TEST(Npy, BadHeadersAreExplained) {
  expect_refused(npy("|O", 'C', "(1,)", "12345678"), "the dtype \"|O\" is none of");
  expect_refused(npy("<f2", 'C', "(1,)", "12"), "the dtype \"<f2\" is none of");
  expect_refused(npy("<f8", 'C', "(1, 1, 1)", "12345678"), "has 3 dimensions");
  expect_refused(npy("<f8", 'C', "()", "12345678"), "has 0 dimensions");
  expect_refused(npy("<f8", 'C', "(-1,)", ""), "no valid 'shape'");
  expect_refused(npy("<f8", 'C', "(4294967296, 4294967296)", ""), "too short for its shape");
  expect_refused(npy("<f4", 'C', "(1,)", "12345678"), "too many entries");
}

TEST(OutputFile, ReplacesOnlyOnCommitAndKeepsLinkAndMode) {
  const TempDir dir;
  const std::string target = dir.write("x.mtx", "old");
  const std::string link = dir.file("link.mtx");
  fs::create_symlink(target, link);
  fs::permissions(target, fs::perms{0660});

  OutputFile(link).write("abandoned");
  OutputFile file(link);
  file.write("new");
  EXPECT_EQ(read_file(target), "old");
  file.commit();
  EXPECT_EQ(read_file(target), "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms{0660});
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 2);
}

TEST(Files, APipeIsRefusedWithoutBlocking) {
  const TempDir dir;
  const std::string pipe = dir.file("pipe.mtx");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT([&] { open_input(pipe); }, fails_with(Error::Kind::input, "not a regular file"));
  EXPECT_THAT([&] { OutputFile{pipe}; }, fails_with(Error::Kind::input, "not a regular file"));
}

}  // namespace
}  // namespace meshla::formats

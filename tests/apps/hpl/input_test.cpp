#include <gmock/gmock.h>

#include "tests/apps/hpl/sample.hpp"
#include "tests/support/files.hpp"

namespace meshla::test {
namespace {

using hpl::Device;
using hpl::Mapping;
using hpl::parse_input;
using testing::ElementsAre;
using testing::HasSubstr;

auto is_refused(const std::string& message) {
  return testing::ThrowsMessage<Error>(HasSubstr(message));
}

TEST(Input, TakesAsManyValuesAsTheCountSays) {
  const hpl::Input input = parse_input(sample_input({{1, "\xef\xbb\xbf"},
                                                     {5, "4"},
                                                     {6, "  1000  2000,\t+3000  0# and 5000"},
                                                     {8, "64 128 NBs"},
                                                     {10, "2"},
                                                     {11, "1 2 4"},
                                                     {12, "4 3 1"},
                                                     {13, "1e2"}},
                                                    "\r\n"));
  EXPECT_THAT(input.orders, ElementsAre(1000, 2000, 3000, 0));
  EXPECT_THAT(input.blocks, ElementsAre(64));
  EXPECT_THAT(input.grids, ElementsAre(GridShape{1, 4}, GridShape{2, 3}));
  EXPECT_EQ(input.threshold, 100);
  EXPECT_EQ(input.output_file, "HPL.out");
}

TEST(Input, ReadsUnknownCodesAsHplDoes) {
  const hpl::Input input = parse_input(sample_input(
      {{4, "file"}, {9, "2"}, {15, "7"}, {21, "left"}, {23, "-1"}, {26, "9"}, {31, "0"}}));
  EXPECT_EQ(input.device, Device::file);
  EXPECT_EQ(input.mapping, Mapping::row_major);
  EXPECT_EQ(input.variants.label(0), "11L2R4");
  EXPECT_EQ(input.variants.swap, 1);
  EXPECT_EQ(input.variants.alignment, 4);
}

TEST(Input, NamesTheLineOfAValueThatHplWouldMisreadOrRefuse) {
  const std::vector<std::pair<Changes, std::string>> cases{
      {{{6, "1e4"}}, "line 6: N is \"1e4\""},
      {{{6, "10,000"}}, "line 6: N is \"10,000\""},
      {{{6, "-1"}}, "line 6"},
      {{{6, "99999999999999999999"}}, "line 6"},
      {{{5, "2"}}, "line 6: N 2 of 2 is \"Ns,\""},
      {{{5, "21"}}, "line 5: the number of Ns is \"21\", but must be a whole number from 1 to 20"},
      {{{7, ""}}, "line 7: the number of NBs is missing"},
      {{{8, "0"}}, "line 8"},
      {{{12, "0"}}, "line 12"},
      {{{13, "16,0"}}, "line 13"},
      {{{13, "nan"}}, "line 13"},
      {{{19, "1"}}, "line 19"},
      {{{3, ""}, {4, "8"}}, "line 3"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_input(sample_input(each.first)); }, is_refused(each.second));
  }
  EXPECT_THAT([] { parse_input("a\nb\nc\n6\n"); }, is_refused("has 4 of the 31 lines"));
}

TEST(Input, LabelsVariantsInTheOrderOfHpl) {
  const hpl::Variants variants = parse_input(sample_input({{14, "2"},
                                                           {15, "0 1"},
                                                           {16, "2"},
                                                           {17, "4 32"},
                                                           {18, "2"},
                                                           {19, "2 3"},
                                                           {20, "2"},
                                                           {21, "1 2"},
                                                           {22, "2"},
                                                           {23, "0 5"},
                                                           {24, "2"},
                                                           {25, "0 1"}}))
                                     .variants;
  EXPECT_EQ(variants.count(), 64);
  const std::map<Index, std::string> labels{{0, "00C2L4"}, {1, "00C3L4"}, {2, "00C2L32"},
                                            {4, "00C2C4"}, {8, "00R2L4"}, {16, "05C2L4"},
                                            {32, "10C2L4"}};
  for (const auto& [index, label] : labels) EXPECT_EQ(variants.label(index), label);
}

TEST(Input, ColumnMajorMappingFillsEachColumnInTurn) {
  const auto places = [](Mapping mapping) {
    std::vector<int> ranks(6);
    for (int rank = 0; rank < 6; ++rank) ranks[rank] = hpl::grid_rank(mapping, {2, 3}, rank);
    return ranks;
  };
  EXPECT_THAT(places(Mapping::row_major), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(places(Mapping::column_major), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(Input, ReadsTheShippedFiles) {
  EXPECT_THAT(parse_input(read_file(HPL_CONFIGS "/laptop.dat")).grids,
              ElementsAre(GridShape{1, 1}));
  EXPECT_THAT(parse_input(read_file(HPL_CONFIGS "/cluster.dat")).grids,
              ElementsAre(GridShape{8, 16}));
}

TEST(Input, ReadsPublicFiles) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  struct Expected {
    std::string name;
    Index last_order;
    Index tests;
    Device device;
  };
  for (const Expected& file : {Expected{"hpcc_trailing", 241600, 1, Device::standard_output},
                               {"intel_mkl", 80000, 1, Device::file},
                               {"nvidia_h200_1024gpu", 4150552, 1, Device::standard_output},
                               {"rochpl", 45312, 1, Device::file},
                               {"stock_hpl23", 35, 864, Device::standard_output},
                               {"sweep_24ranks", 25000, 3888, Device::standard_output}}) {
    SCOPED_TRACE(file.name);
    const hpl::Input input = parse_input(read_file(test_data("hpl/" + file.name + ".dat")));
    EXPECT_EQ(input.orders.back(), file.last_order);
    EXPECT_EQ(
        input.orders.size() * input.blocks.size() * input.grids.size() * input.variants.count(),
        file.tests);
    EXPECT_EQ(input.device, file.device);
  }
}

}  // namespace
}  // namespace meshla::test

#include <gtest/gtest.h>

#include <map>

#include "node_kernels/cuda/sparse/layouts.hpp"
#include "tests/node_kernels/sparse_patterns.hpp"

namespace meshla::test {
namespace {

using Columns = std::vector<Index>;

/// In double precision, with padding, rows and indices.
double bytes_per_entry(const OwnedPattern& pattern) {
  const cuda::SheetLayout layout = cuda::lay_out_sheets(pattern.view());
  const Index bytes =
      8 * layout.entries + 2 * std::ssize(layout.words) + 16 * std::ssize(layout.sheets.all);
  return static_cast<double>(bytes) / static_cast<double>(pattern.view().entries());
}

TEST(CudaSheets, IndicesAreSharedOrNarrowWhereTheyCanBe) {
  constexpr Index n = 8192;
  EXPECT_LT(bytes_per_entry({"stencil", n, 4 * n, 0,
                             [](Index i) {
                               return Columns{i, i + 1, i + 2, i + 90, i + 91, i + 92, i + 9000};
                             }}),
            9);
  EXPECT_LT(bytes_per_entry({"blocks", n, 100 * n, 0,
                             [](Index i) {
                               Columns row;
                               for (Index k = 0; k < 8; ++k)
                                 row.push_back((i / 4 * 7919 + k / 4 * n) % (25 * n) * 4 + k % 4);
                               return row;
                             }}),
            9.5);
  EXPECT_LT(bytes_per_entry({"near", n, n, 0,
                             [](Index i) {
                               Columns row;
                               for (Index k = 0; k < 8; ++k) row.push_back((i * i + 1000 * k) % n);
                               return row;
                             }}),
            10.5);
}

TEST(CudaSheets, EachClassOfRowsHasItsKindAndEachEntryOneSlot) {
  // Twice as many rows of one entry as of three, so that half of them find no partner.
  const std::vector<Index> lengths{0, 1, 1, 2, 3, 4};
  const OwnedPattern owned("classes", 6 * 128 + 1, 3000, 5, [&](Index i) {
    Columns row(i == 6 * 128 ? 2500 : lengths[i % 6]);
    for (Index k = 0; k < std::ssize(row); ++k) row[k] = k;
    return row;
  });
  const Pattern pattern = owned.view();
  using Form = cuda::SheetForm;
  std::map<int, int> kinds;
  const cuda::SheetLayout layout = cuda::lay_out_sheets(pattern);
  for (const cuda::Sheet& sheet : layout.sheets.all) ++kinds[Form::unpacked(sheet.form).kind];
  const std::map<int, int> expected{
      {Form::whole_rows, 4}, {Form::part, 3}, {Form::pairs, 4 + 2}, {Form::singles, 2}};
  EXPECT_EQ(kinds, expected);

  std::vector<int> slots(pattern.entries());
  cuda::for_each_sheet(pattern, [&](std::span<const Index> sources) {
    for (const Index source : sources) {
      if (source >= 0) ++slots.at(source - pattern.starts.front());
    }
  });
  EXPECT_EQ(slots, std::vector<int>(pattern.entries(), 1));
}

}  // namespace
}  // namespace meshla::test

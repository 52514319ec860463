#include "meshla/axis.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/dist/core/operand.hpp"

namespace meshla::test {
namespace {

/// Part of an axis, beside the owner of each of its indices by ScaLAPACK's rule.
struct Sample {
  Axis axis;
  std::vector<int> owners;

  Index held_in(Range range, int process) const {
    return std::count(owners.begin() + range.begin, owners.begin() + range.end, process);
  }
};

Sample any_sample(Random& random, Index size, int processes) {
  const Index block = random.between(1, 7);
  const Index offset = random.between(0, 20);
  const auto source = static_cast<int>(random.between(0, processes - 1));
  const Axis::Seat seat{Over::grid_rows, processes,
                        static_cast<int>(random.between(0, processes - 1))};
  const Index first_cut = random.between(0, offset);
  Sample sample{Axis(offset + size, block, source, seat)
                    .sub({first_cut, offset + size})
                    .sub({offset - first_cut, offset - first_cut + size}),
                {}};
  for (Index i = offset; i < offset + size; ++i) {
    sample.owners.push_back(static_cast<int>((source + i / block) % processes));
  }
  return sample;
}

void for_each_sample(const std::function<void(Random&, const Sample&)>& check) {
  Random random(1);
  for (int count = 0; count < 2000 && !testing::Test::HasFailure(); ++count) {
    MESHLA_TRACE(count);
    const Index size = random.size(60);
    check(random, any_sample(random, size, static_cast<int>(random.between(1, 5))));
  }
}

TEST(Axis, MapsIndicesAsScalapackDoes) {
  for_each_sample([](Random&, const Sample& sample) {
    const Axis& axis = sample.axis;
    for (Index i = 0; i < axis.size(); ++i) {
      const int owner = sample.owners[i];
      const Index local = sample.held_in({0, i}, owner);
      EXPECT_EQ(axis.owner(i), owner);
      EXPECT_EQ(axis.local_index(i), local);
      EXPECT_EQ(axis.map(owner).global(local), i);
      EXPECT_EQ(axis.map(owner).from(local / 2).global(local - local / 2), i);
      EXPECT_TRUE(owner != axis.self() || axis.global_index(local) == i);

      Index end = i;
      while (end < axis.size() && sample.owners[end] == owner) ++end;
      EXPECT_EQ(axis.block_end(i), end);
    }
  });
}

TEST(Axis, CountsEachProcessesShare) {
  for_each_sample([](Random& random, const Sample& sample) {
    const Axis& axis = sample.axis;
    const Index begin = random.between(0, axis.size());
    const Index end = random.between(begin, axis.size());
    EXPECT_EQ(axis.local_range({begin, end}), (Range{sample.held_in({0, begin}, axis.self()),
                                                     sample.held_in({0, end}, axis.self())}));

    const Index limit = random.between(1, 15);
    const Range window{begin, std::min(axis.size(), begin + axis.window(limit))};
    EXPECT_GE(axis.window(limit), 1);
    Index largest = 0;
    for (int process = 0; process < axis.processes(); ++process) {
      EXPECT_EQ(axis.local_size(process), sample.held_in({0, axis.size()}, process));
      EXPECT_LE(sample.held_in(window, process), limit);
      largest = std::max(largest, axis.local_size(process));
    }
    EXPECT_EQ(axis.largest_local_size(), largest);
    EXPECT_EQ(axis.has_one_owner(), largest == axis.size());
  });
}

TEST(Axis, IsAlignedOnlyWithAxesThatHaveTheSameOwners) {
  for_each_sample([](Random& random, const Sample& sample) {
    const Sample other = any_sample(random, sample.axis.size(), sample.axis.processes());
    EXPECT_TRUE(sample.axis.aligned_with(sample.axis));
    EXPECT_TRUE(!sample.axis.aligned_with(other.axis) || sample.owners == other.owners);
  });
  EXPECT_FALSE(
      Axis(9, 2, 0, {Over::grid_rows, 2, 0}).aligned_with({9, 2, 0, {Over::grid_cols, 2, 0}}));
}

TEST(Axis, CountsPastThirtyTwoBits) {
  const Index size = Index{3} << 40;
  const Axis axis(size, 64, 1, {Over::grid_rows, 3, 2});
  EXPECT_EQ(axis.local_size(), size / 3);
  EXPECT_EQ(axis.local_index(size - 1), size / 3 - 1);
  EXPECT_EQ(axis.global_index(size / 3 - 1), size - 65);
}

}  // namespace
}  // namespace meshla::test

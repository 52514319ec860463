#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "meshla/sunway/mesh.hpp"
#include "meshla/sunway/tiles.hpp"
#include "tests/support/errors.hpp"

namespace meshla::sunway {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Emulator : public testing::TestWithParam<std::pair<int, int>> {
 protected:
  Emulator() { std::iota(memory.begin(), memory.end(), 0); }

  /// The kernel gets a buffer of 8 numbers and two counters.
  using Kernel = std::function<void(Cpe&, Local<double>, Counter, Counter)>;

  void launch(const Kernel& kernel) {
    mesh.launch("test", [&](Cpe& cpe) {
      const Local<double> buffer = cpe.allocate<double>(8);
      const Counter first = cpe.counter();
      kernel(cpe, buffer, first, cpe.counter());
    });
  }

  /// Every report names a source line of the kernel and says where each CPE stands.
  void expect_mistake(int cpe, const std::string& text, const Kernel& kernel) {
    const auto report = AllOf(HasSubstr(text), ContainsRegex("emulator_test.cpp:[0-9]+"),
                              ContainsRegex("CPEs? " + std::to_string(cpe) + "[^0-9]"),
                              ContainsRegex("\n  CPEs [0-9]"));
    EXPECT_THAT([&] { launch(kernel); }, testing::ThrowsMessage<Error>(report));
  }

  View<double> column(Index j) { return {&memory[8 * j], 8, 1}; }

  Mesh mesh{
      {.workers = GetParam().first, .shuffle = static_cast<std::uint64_t>(GetParam().second)}};
  std::vector<double> memory = std::vector<double>(8 * 64);
};

TEST_P(Emulator, TransfersCompleteOnlyWhenWaitedFor) {
  launch([&](Cpe& cpe, Local<double> buffer, Counter done, Counter) {
    const View<double> stale = cpe.write(buffer);
    const View<double> every_other(&memory[8 * cpe.id()], 1, 4, 2);
    cpe.dma_get(every_other, buffer.row_block({0, 4}), done);
    EXPECT_TRUE(std::isnan(stale(3, 0)));
    cpe.wait(done, 1);
    EXPECT_EQ(stale(3, 0), 8 * cpe.id() + 6);

    stale(3, 0) = -1;
    cpe.dma_put(buffer.row_block({0, 4}), every_other, done);
    EXPECT_NE(every_other(0, 3), -1);
    cpe.wait(done, 2);
    EXPECT_EQ(every_other(0, 3), -1);
  });
}

TEST_P(Emulator, PutsGetsAndBroadcastsReachTheRightCpes) {
  launch([](Cpe& cpe, Local<double> buffer, Counter here, Counter there) {
    const int next = (cpe.id() + 1) % 64;
    cpe.write(buffer.row(0))(0, 0) = cpe.id();
    cpe.barrier(Scope::mesh);
    cpe.rma_put(buffer.row(0), next, buffer.row(1), here, there);
    cpe.rma_get(next, buffer.row(0), buffer.row(2), here, there);
    if (cpe.col() == 3) cpe.broadcast(Scope::row, buffer.row(0), buffer.row(3), here, there);
    if (cpe.row() == 5) cpe.broadcast(Scope::column, buffer.row(0), buffer.row(4), here, there);
    if (cpe.id() == 9) cpe.broadcast(Scope::mesh, buffer.row(0), buffer.row(5), here, there);
    cpe.wait_all(here);
    cpe.wait(there, 5);
    EXPECT_THAT(
        std::span(cpe.read(buffer).data() + 1, 5),
        testing::ElementsAre((cpe.id() + 63) % 64, next, 8 * cpe.row() + 3, 40 + cpe.col(), 9));
    cpe.reset(there);
    cpe.barrier(Scope::column);
    cpe.rma_put(buffer.row(0), cpe.id() ^ 8, buffer.row(6), here, there);
    cpe.wait(there, 1);
    cpe.wait_all(here);
    EXPECT_EQ(cpe.read(buffer)(6, 0), cpe.id() ^ 8);
  });
}

TEST_P(Emulator, AReplicaTakesOnlyTheBroadcastsOfItsScope) {
  const auto into_row_replica = [](Scope scope, bool waits) {
    return [=](Cpe& cpe, Local<double> buffer, Counter here, Counter there) {
      const Local<double> replica = cpe.allocate_replica<double>(Scope::row, 8);
      Tiles<double>(cpe).fill(cpe.id(), buffer);
      if (cpe.col() == cpe.row()) cpe.broadcast(scope, buffer, replica, here, there);
      if (!waits) cpe.read(replica);
      cpe.wait(there, 1);
      EXPECT_EQ(cpe.read(replica)(7, 0), 9 * cpe.row());
      cpe.wait_all(here);
    };
  };
  launch(into_row_replica(Scope::row, true));
  expect_mistake(0, "before its transfer was waited for", into_row_replica(Scope::row, false));
  expect_mistake(0, "not for the broadcast", into_row_replica(Scope::column, true));
  expect_mistake(0, "not for a write", [](Cpe& cpe, auto, auto, auto) {
    cpe.write(cpe.allocate_replica<double>(Scope::mesh, 1));
  });
}

TEST_P(Emulator, EnforcesTheScratchpad) {
  const auto take_all = [](Cpe& cpe) { cpe.allocate<std::byte>(Index{224} * 1024); };
  EXPECT_EQ(mesh.launch("all", take_all).ldm_peak_bytes, 224 * 1024);
  expect_mistake(5, "LDM overflow", [](Cpe& cpe, Local<double>, Counter, Counter) {
    if (cpe.id() == 5) cpe.allocate<double>(Index{28} * 1024);
  });
  expect_mistake(0, "LDM overflow", [](Cpe& cpe, Local<double>, Counter, Counter) {
    cpe.allocate<double>(Index{1} << 40, Index{1} << 40);
  });
}

TEST_P(Emulator, NamesMistakesWithDma) {
  expect_mistake(7, "before its transfer was waited for",
                 [&](Cpe& cpe, auto buffer, auto done, auto) {
                   cpe.dma_get(column(0), buffer, done);
                   if (cpe.id() == 7) Tiles<double>(cpe).norm(buffer);
                   cpe.wait(done, 1);
                 });
  expect_mistake(8, "source buffer reused too early", [&](Cpe& cpe, auto buffer, auto done, auto) {
    cpe.dma_put(buffer, column(cpe.id()), done);
    if (cpe.id() == 8) cpe.write(buffer.row(7));
    cpe.wait(done, 1);
  });
  expect_mistake(0, "outside its LDM buffer", [&](Cpe& cpe, auto buffer, auto done, auto) {
    cpe.dma_get(column(0), buffer.row_block({1, 9}), done);
  });
  expect_mistake(0, "into 32 bytes", [&](Cpe& cpe, auto buffer, auto done, auto) {
    cpe.dma_get(column(0), buffer.row_block({0, 4}), done);
  });
  for (const Index local_offset : {0, 2}) {
    expect_mistake(0, "misaligned", [&](Cpe& cpe, auto, auto done, auto) {
      const View<char> text(reinterpret_cast<char*>(memory.data()) + 2 - local_offset, 4, 1);
      cpe.dma_get(text, cpe.allocate<char>(8).shaped(4, 1, local_offset), done);
    });
  }
  expect_mistake(63, "left the kernel with transfers pending",
                 [&](Cpe& cpe, auto buffer, auto done, auto) {
                   cpe.dma_get(column(0), buffer, done);
                   if (cpe.id() != 63) cpe.wait(done, 1);
                 });
  expect_mistake(0, "ambiguous wait", [&](Cpe& cpe, auto buffer, auto done, auto) {
    for (const Index i : {0, 1}) cpe.dma_get(column(0).row_block({0, 1}), buffer.row(i), done);
    cpe.wait(done, 1);
  });
}

// With one worker, CPE 0 runs before the sender and CPE 63 after it.
TEST_P(Emulator, NamesRacesWhicheverCpeRunsFirst) {
  for (const int target : {0, 63}) {
    const auto after = [&](const std::function<void(Cpe&, Local<double>, Counter)>& mistake) {
      return [=](Cpe& cpe, Local<double> buffer, Counter here, Counter there) {
        if (cpe.id() == 30) cpe.rma_put(buffer, target, buffer, here, there);
        cpe.wait_all(here);
        if (cpe.id() != target) return;
        mistake(cpe, buffer, there);
        cpe.wait(there, 1);
      };
    };
    expect_mistake(target, "before its transfer was waited for",
                   after([](Cpe& cpe, Local<double> buffer, Counter) { cpe.read(buffer); }));
    expect_mistake(target, "is zeroed after the rma_put that CPE 30",
                   after([](Cpe& cpe, Local<double>, Counter there) { cpe.reset(there); }));
    expect_mistake(target, "source buffer reused too early",
                   [&](Cpe& cpe, auto buffer, auto here, auto there) {
                     if (cpe.id() == 30) cpe.rma_get(target, buffer, buffer, here, there);
                     if (cpe.id() == target) cpe.write(buffer);
                     cpe.wait(cpe.id() == 30 ? here : there,
                              cpe.id() == 30 || cpe.id() == target ? 1 : 0);
                   });
    expect_mistake(target, "never waited for the rma_put",
                   [&](Cpe& cpe, auto buffer, auto here, auto there) {
                     if (cpe.id() == 30) cpe.rma_put(buffer, target, buffer, here, there);
                     cpe.wait_all(here);
                   });
  }
}

TEST_P(Emulator, NamesHangs) {
  expect_mistake(0, "mismatched barriers", [](Cpe& cpe, auto, auto, auto) {
    cpe.barrier(cpe.id() == 0 ? Scope::row : Scope::mesh);
  });
  expect_mistake(11, "59: waiting at a column barrier", [](Cpe& cpe, auto, auto, auto) {
    if (cpe.id() != 3) cpe.barrier(Scope::column);
  });
  expect_mistake(2, "deadlock: no CPE can go on", [](Cpe& cpe, auto, auto, auto there) {
    if (cpe.id() == 2) cpe.wait(there, 1);
    cpe.barrier(Scope::mesh);
  });
  EXPECT_THAT([&] { launch([&](Cpe&, auto, auto, auto) { launch({}); }); },
              test::fails_with(Error::Kind::input, "inside a kernel"));
}

INSTANTIATE_TEST_SUITE_P(WorkersAndShuffles, Emulator,
                         testing::Values(std::pair(1, 0), std::pair(1, 5), std::pair(2, 6),
                                         std::pair(64, 0)));

}  // namespace
}  // namespace meshla::sunway

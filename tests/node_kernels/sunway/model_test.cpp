#include <gmock/gmock.h>

#include "node_kernels/sunway/kernels/mesh_blas.hpp"
#include "node_kernels/sunway/kernels/workspace.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

// Microbenchmarks on the emulator, against the published figures.
namespace meshla::sunway {
namespace {

class Microbenchmark : public testing::Test {
 protected:
  /// The cycles for `cpes` to move `count` blocks each, one after the other.
  double dma_cycles(bool get, int cpes, Index bytes, Index count = 1, Index offset = 0) {
    const auto kernel = [&](Cpe& cpe) {
      const Local<char> buffer = cpe.allocate<char>(bytes);
      const Counter done = cpe.counter();
      const View<char> block =
          memory.view().block({offset, offset + bytes}, {cpe.id(), cpe.id() + 1});
      for (Index i = 0; i < count && cpe.id() < cpes; ++i) {
        get ? cpe.dma_get(block, buffer, done) : cpe.dma_put(buffer, block, done);
        cpe.wait_all(done);
      }
    };
    return mesh.launch("dma", kernel).cycles;
  }

  static double rma_cycles(Mesh& on, int flows, Index bytes) {
    const auto kernel = [&](Cpe& cpe) {
      const Local<char> buffer = cpe.allocate<char>(bytes);
      const Counter done = cpe.counter();
      if (cpe.id() < flows) cpe.rma_put(buffer, cpe.id() + flows, buffer, done, done);
      if (cpe.id() < 2 * flows) cpe.wait(done, 1);
    };
    return on.launch("rma", kernel).cycles;
  }

  void expect_published(double modelled, double published) {
    EXPECT_NEAR(modelled / published, 1, 0.1) << published;
    worst = std::max(worst, std::abs(modelled / published - 1));
    RecordProperty("worst_deviation", std::to_string(worst));
  }

  Mesh mesh{{.workers = 1}};
  Workspace<char> memory{1 << 17, 64};
  double worst = 0;
};

TEST_F(Microbenchmark, DmaOfOneCpe) {
  for (const Index bytes : {8, 64, 128, 1024, 4096, 65536}) {
    expect_published(dma_cycles(true, 1, bytes), bytes < 1024 ? 441 : 502 + bytes / 17.8);
    expect_published(dma_cycles(false, 1, bytes), bytes < 1024 ? 240 : 247 + bytes / 18.75);
  }
}

TEST_F(Microbenchmark, DmaOfAllCpes) {
  constexpr Index count = 20;
  const std::vector<std::tuple<Index, double, double>> published{
      {8, 0.45, 0.2},     {64, 3.57, 1.57},    {128, 7.12, 15.3},  {256, 9.84, 15.3},
      {512, 13.87, 15.3}, {1024, 16.31, 15.3}, {2048, 20.9, 15.3}, {16384, 20.9, 15.3}};
  for (const auto& [bytes, get, put] : published) {
    expect_published(64 * count * bytes / dma_cycles(true, 64, bytes, count), get);
    expect_published(64 * count * bytes / dma_cycles(false, 64, bytes, count), put);
  }
  for (const auto& [bytes, factor] : {std::pair(128, 12.7), {256, 7}, {4096, 1.5}, {65536, 1.07}}) {
    expect_published(dma_cycles(false, 64, bytes, count, 4) / dma_cycles(false, 64, bytes, count),
                     factor);
  }
}

TEST_F(Microbenchmark, Rma) {
  for (const Index bytes : {8, 256, 4096, 65536}) {
    expect_published(rma_cycles(mesh, 1, bytes), 114 + bytes / 25.6);
  }
  EXPECT_EQ(rma_cycles(mesh, 12, 65536), rma_cycles(mesh, 1, 65536));
  MeshOptions options;
  options.model.rma_shared = true;
  Mesh shared(options);
  expect_published(12 * 65536 / rma_cycles(shared, 12, 65536), 24);
}

TEST_F(Microbenchmark, BarriersLaunchesAndPartialVectors) {
  const Usage usage = mesh.launch("barriers", [](Cpe& cpe) {
    for (const Scope scope : {Scope::row, Scope::column, Scope::mesh}) cpe.barrier(scope);
  });
  EXPECT_EQ(usage.cycles, 300);
  EXPECT_DOUBLE_EQ(usage.seconds, 5e-6 + 300 / 2.25e9);

  const auto product_cycles = [&](Index rows) {
    const auto kernel = [&](Cpe& cpe) {
      const Local<double> a = cpe.allocate<double>(rows, 32);
      Tiles<double>(cpe).gemm(1, Op::none, a, Op::none, cpe.allocate<double>(32, 32), 0,
                              cpe.allocate<double>(rows, 32));
    };
    return mesh.launch("product", kernel).cycles;
  };
  EXPECT_EQ(product_cycles(9), product_cycles(16));
  EXPECT_NEAR(product_cycles(16) - product_cycles(8), 32 * 32 / 0.94, 0.01);
}

// The order just above 2048 is the one that leaves the most of its tiles empty.
TEST_F(Microbenchmark, GemmReaches85PercentOfPeak) {
  constexpr Index k = 1024;
  for (const auto& [op, n] : {std::pair<Op, Index>(Op::none, 2049), {Op::transpose, 2100}}) {
    const Workspace<double> a(op == Op::none ? n : k, op == Op::none ? k : n);
    const Workspace<double> b(k, n);
    const Workspace<double> c(n, n);
    // Entry (i, j) becomes 1 + (i + 1) (j + 1) times the sum of the squares below k.
    for (Index i = 0; i < n; ++i) {
      std::fill_n(c.view().column(i), n, 1);
      for (Index p = 0; p < k; ++p) {
        b.view()(p, i) = (op == Op::none ? a.view()(i, p) : a.view()(p, i)) = (i + 1.0) * p;
      }
    }
    MeshBlas<double>{mesh}.gemm(1, op, a.view(), Op::none, b.view(), 1, c.view(), {});
    EXPECT_GE(2e-9 * n * n * k / mesh.take_usage().seconds, 0.85 * 2304);
    constexpr Index squares = (k - 1) * k * (2 * k - 1) / 6;
    Index wrong = 0;
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) wrong += c.view()(i, j) != 1 + (i + 1) * (j + 1) * squares;
    }
    EXPECT_EQ(wrong, 0);
  }
}

TEST(Model, TakesParametersFromAFileAndRefusesBadOnes) {
  const test::TempDir folder;
  const auto load = [&](const std::string& line) {
    return load_model(folder.write("model.toml", "[sunway_model]\n" + line));
  };
  EXPECT_EQ(load("ldm_cache_kb = 0").ldm_bytes(), 256 * 1024);
  EXPECT_EQ(load("launch_microseconds = 1.5").launch_microseconds, 1.5);
  for (const char* line : {"clock = 2", "clock_ghz = 0", "clock_ghz = nan", "rma_shared = 1",
                           "get_throughput = [[8, 1], [4, 1]]", "put_throughput = []"}) {
    EXPECT_THAT([&] { load(line); }, test::fails_with(Error::Kind::input, "model.toml:2:"));
  }
}

}  // namespace
}  // namespace meshla::sunway

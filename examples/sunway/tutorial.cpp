// The kernels of docs/sunway-tutorial.md. Each runs twice: as it should be, and with one line left
// out. Usage: sunway_tutorial [TRACE.json]
#include <array>
#include <iostream>
#include <numeric>
#include <vector>

#include "meshla/sunway/mesh.hpp"
#include "meshla/sunway/tiles.hpp"

namespace {

using meshla::Index;
using meshla::Op;
using meshla::Range;
using meshla::View;
using meshla::sunway::Counter;
using meshla::sunway::Cpe;
using meshla::sunway::Local;
using meshla::sunway::Scope;
using meshla::sunway::Tiles;

constexpr Index n = 32;
constexpr Index blocks = 8;

// Block k of the n x n blocks that this CPE has of a wide matrix.
Range block_of(const Cpe& cpe, Index k) {
  const Index first = (cpe.id() * blocks + k) * n;
  return {first, first + n};
}

void copy(Cpe& cpe, View<const double> x, View<double> y, bool broken) {
  const Local<double> buffer = cpe.allocate<double>(n, n);
  const Counter done = cpe.counter();
  for (Index k = 0; k < blocks; ++k) {
    cpe.dma_get(x.col_block(block_of(cpe, k)), buffer, done);
    if (!broken) cpe.wait(done, 2 * k + 1);
    cpe.dma_put(buffer, y.col_block(block_of(cpe, k)), done);
    cpe.wait(done, 2 * k + 2);
  }
}

void square_in_turn(Cpe& cpe, View<const double> x, View<double> y, bool broken) {
  if (cpe.id() != 0) return;
  const Local<double> in = cpe.allocate<double>(n, n);
  const Local<double> out = cpe.allocate<double>(n, n);
  const Counter done = cpe.counter();
  for (Index k = 0; k < blocks; ++k) {
    cpe.dma_get(x.col_block(block_of(cpe, k)), in, done);
    if (!broken) cpe.wait_all(done);
    Tiles<double>(cpe).gemm(1, Op::none, in, Op::none, in, 0, out);
    cpe.dma_put(out, y.col_block(block_of(cpe, k)), done);
    cpe.wait_all(done);
  }
}

void square_overlapped(Cpe& cpe, View<const double> x, View<double> y, bool broken) {
  if (cpe.id() != 0) return;
  const std::array in{cpe.allocate<double>(n, n), cpe.allocate<double>(n, n)};
  const std::array out{cpe.allocate<double>(n, n), cpe.allocate<double>(n, n)};
  const std::array stored{cpe.counter(), cpe.counter()};
  const Counter loaded = cpe.counter();
  cpe.dma_get(x.col_block(block_of(cpe, 0)), in[0], loaded);
  for (Index k = 0; k < blocks; ++k) {
    cpe.wait_all(loaded);
    if (k + 1 < blocks) cpe.dma_get(x.col_block(block_of(cpe, k + 1)), in[(k + 1) % 2], loaded);
    if (!broken) cpe.wait_all(stored[k % 2]);
    Tiles<double>(cpe).gemm(1, Op::none, in[k % 2], Op::none, in[k % 2], 0, out[k % 2]);
    cpe.dma_put(out[k % 2], y.col_block(block_of(cpe, k)), stored[k % 2]);
  }
  for (const Counter counter : stored) cpe.wait_all(counter);
}

void broadcast(Cpe& cpe, View<const double> x, View<double> y, bool broken) {
  const Local<double> buffer = cpe.allocate<double>(n, n);
  const Counter own = cpe.counter();
  const Counter arrived = cpe.counter();
  for (Index k = 0; k < blocks; ++k) {
    if (cpe.col() == 0) {
      cpe.dma_get(x.col_block(block_of(cpe, k)), buffer, own);
      cpe.wait_all(own);
      cpe.broadcast(Scope::row, buffer, buffer, own, arrived);
    }
    cpe.wait(arrived, k + 1);
    cpe.dma_put(buffer, y.col_block(block_of(cpe, k)), own);
    cpe.wait_all(own);
    if (!broken) cpe.barrier(Scope::row);
  }
}

void sum(Cpe& cpe, View<const double> x, View<double> y, bool broken) {
  const Local<double> buffer = cpe.allocate<double>(n, n);
  const Local<double> sums = cpe.allocate<double>(n, 64);
  const Counter own = cpe.counter();
  const Counter arrived = cpe.counter();
  const Local<double> mine = sums.column(cpe.id());
  cpe.dma_get(x.col_block(block_of(cpe, 0)), buffer, own);
  cpe.wait_all(own);
  Tiles<double>(cpe).sum_columns(buffer, mine);
  if (cpe.id() == 0) {
    cpe.wait(arrived, broken ? 64 : 63);
    Tiles<double>(cpe).sum_columns(sums, buffer.column(0));
    cpe.dma_put(buffer.column(0), y.col_block({0, 1}), own);
  } else {
    cpe.rma_put(mine, 0, mine, own, arrived);
  }
  cpe.wait_all(own);
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr Index width = 64 * blocks * n;
  // Puts are slow unless they start at multiples of 128 bytes.
  struct alignas(128) Column {
    std::array<double, n> entries;
  };
  std::vector<Column> input(width);
  std::vector<Column> output(width);
  const View<double> x(input[0].entries.data(), n, width);
  const View<double> y(output[0].entries.data(), n, width);
  for (Index j = 0; j < width; ++j) std::iota(x.column(j), x.column(j) + n, j % 11);

  // With one worker thread, a race is always caught at the same place.
  meshla::sunway::Mesh mesh({.workers = 1, .trace = argc > 1 ? argv[1] : ""});
  const auto run = [&](const char* name, auto kernel) {
    const auto usage = mesh.launch(name, [&](Cpe& cpe) { kernel(cpe, x, y, false); });
    const double checksum = std::accumulate(y.data(), y.data() + y.size(), 0.0);
    std::cout << name << ": " << static_cast<Index>(usage.cycles) << " modelled cycles, sum of y "
              << static_cast<Index>(checksum) << '\n';
    try {
      mesh.launch(name, [&](Cpe& cpe) { kernel(cpe, x, y, true); });
    } catch (const meshla::Error& error) {
      std::cout << error.what() << "\n\n";
    }
    std::fill_n(y.data(), y.size(), 0);
  };
  run("copy", copy);
  run("square_in_turn", square_in_turn);
  run("square_overlapped", square_overlapped);
  run("broadcast", broadcast);
  run("sum", sum);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

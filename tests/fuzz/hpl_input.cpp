// HPL.dat.
#include <cmath>
#include <cstdint>

#include "apps/hpl/input.hpp"
#include "tests/fuzz/checks.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace meshla;
  using fuzz::expect;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto input = fuzz::unless_refused([&] { return hpl::parse_input(text); });
  if (!input) return 0;

  expect(std::isfinite(input->threshold), "the threshold is finite");
  expect(input->device != hpl::Device::file || !input->output_file.empty(), "a file has a name");
  for (const Index order : input->orders) expect(order >= 0, "no order is negative");
  for (const Index block : input->blocks) expect(block > 0, "blocks are not empty");
  for (const GridShape grid : input->grids) expect(grid.rows > 0 && grid.cols > 0, "nor are grids");
  for (const Index variant : {Index{0}, input->variants.count() - 1}) {
    expect(input->variants.label(variant).size() >= 6, "a label has six parts");
  }

  const Index order = input->orders.at(0);
  const Index block = input->blocks.at(0);
  const GridShape grid = input->grids.at(0);
  const hpl::Input again = hpl::parse_input(hpl::format_input(order, block, grid, ""));
  expect(again.orders.at(0) == order && again.blocks.at(0) == block && again.grids.at(0) == grid,
         "what is written reads back the same");
  return 0;
}

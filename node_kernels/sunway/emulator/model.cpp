#include "meshla/sunway/model.hpp"

#include <toml++/toml.h>

#include <cmath>
#include <map>

#include "built_in_sunway_model.hpp"
#include "src/config.hpp"
#include "src/fail.hpp"

namespace meshla::sunway {
namespace {

/// The cycles of a block: linear between the curve's points, and at the last rate beyond them.
template <class Cycles>
double interpolate(const Model::Curve& curve, double bytes, Cycles cycles_at) {
  if (bytes <= curve.front().block_bytes) return cycles_at(curve.front());
  for (std::size_t i = 1; i < curve.size(); ++i) {
    const Model::Point& low = curve[i - 1];
    const Model::Point& high = curve[i];
    if (bytes > high.block_bytes) continue;
    const double share = (bytes - low.block_bytes) / (high.block_bytes - low.block_bytes);
    return (1 - share) * cycles_at(low) + share * cycles_at(high);
  }
  return cycles_at(curve.back()) * bytes / curve.back().block_bytes;
}

double block_cycles(const Model::Curve& throughput, double bytes) {
  return interpolate(throughput, bytes, [](Model::Point p) { return p.block_bytes / p.value; });
}

struct Number {
  double* value;
  double least = 0;
  double most = 1e6;
};

std::map<std::string_view, Number> numbers_of(Model& m) {
  constexpr double positive = 1e-3;
  return {{"clock_ghz", {&m.clock_ghz, positive}},
          {"ldm_kb", {&m.ldm_kb, 1, 4096}},
          {"ldm_cache_kb", {&m.ldm_cache_kb, 0, 4096}},
          {"lanes", {&m.lanes, 1}},
          {"gemm_efficiency", {&m.gemm_efficiency, positive, 1}},
          {"call_cycles", {&m.call_cycles}},
          {"scalar_cycles", {&m.scalar_cycles}},
          {"lane_reduction_cycles", {&m.lane_reduction_cycles}},
          {"division_cycles", {&m.division_cycles}},
          {"square_root_cycles", {&m.square_root_cycles}},
          {"dma_large_bytes", {&m.dma_large_bytes}},
          {"get_latency_cycles", {&m.get.latency_cycles}},
          {"get_bytes_per_cycle", {&m.get.bytes_per_cycle, positive}},
          {"get_small_cycles", {&m.get.small_cycles}},
          {"put_latency_cycles", {&m.put.latency_cycles}},
          {"put_bytes_per_cycle", {&m.put.bytes_per_cycle, positive}},
          {"put_small_cycles", {&m.put.small_cycles}},
          {"put_alignment", {&m.put_alignment, 4}},
          {"rma_latency_cycles", {&m.rma_latency_cycles}},
          {"rma_bytes_per_cycle", {&m.rma_bytes_per_cycle, positive}},
          {"rma_shared_bytes_per_cycle", {&m.rma_shared_bytes_per_cycle, positive}},
          {"issue_cycles", {&m.issue_cycles}},
          {"barrier_cycles", {&m.barrier_cycles}},
          {"launch_microseconds", {&m.launch_microseconds}}};
}

/// Empty unless the node holds pairs of positive numbers, with rising first ones.
Model::Curve curve_of(const toml::node& node) {
  Model::Curve curve;
  if (!node.is_array()) return curve;
  for (const toml::node& entry : *node.as_array()) {
    const toml::array* const pair = entry.as_array();
    if (pair == nullptr || pair->size() != 2) return {};
    const Model::Point point{(*pair)[0].value_or(0.0), (*pair)[1].value_or(0.0)};
    const bool rising = point.block_bytes > (curve.empty() ? 0 : curve.back().block_bytes);
    if (!rising || !(point.value > 0) || !std::isfinite(point.block_bytes + point.value)) return {};
    curve.push_back(point);
  }
  return curve;
}

void read(const toml::table& file, std::string_view name, Model& model) {
  const toml::table* const table = file["sunway_model"].as_table();
  if (table == nullptr) return;
  const auto numbers = numbers_of(model);
  const std::map<std::string_view, Model::Curve*> curves{
      {"get_throughput", &model.get.throughput},
      {"put_throughput", &model.put.throughput},
      {"unaligned_put_factor", &model.unaligned_put_factor}};
  for (const auto& [key, value] : *table) {
    const std::string place =
        fmt::format("{}:{}: '{}'", name, value.source().begin.line, key.str());
    if (key == "rma_shared") {
      require(value.is_boolean(), "{} must be true or false", place);
      model.rma_shared = value.value_or(false);
    } else if (const auto curve = curves.find(key.str()); curve != curves.end()) {
      *curve->second = curve_of(value);
      require(!curve->second->empty(), "{} needs pairs of positive numbers, by rising block size",
              place);
    } else {
      require(numbers.contains(key.str()), "{} is not a parameter of the model", place);
      const Number& number = numbers.at(key.str());
      *number.value = value.value_or(-1.0);
      require(number.least <= *number.value && *number.value <= number.most,
              "{} needs a number from {} to {}", place, number.least, number.most);
    }
  }
  require(model.ldm_bytes() > 0, "{}: 'ldm_cache_kb' leaves nothing of 'ldm_kb'", name);
}

}  // namespace

double Model::get_block_cycles(Index bytes) const {
  return block_cycles(get.throughput, static_cast<double>(bytes));
}

double Model::put_block_cycles(Index bytes, bool starts_aligned) const {
  const auto aligned = [&](double size) { return block_cycles(put.throughput, size); };
  // Up to half a line costs the same wherever it lies, and more is two such pieces.
  const auto part_of_line = [&](double size) {
    return 2 * size <= put_alignment ? aligned(size) : 2 * aligned(size / 2);
  };
  const auto size = static_cast<double>(bytes);
  if (size < put_alignment) return part_of_line(size);
  if (!starts_aligned) {
    return interpolate(unaligned_put_factor, size,
                       [&](Point p) { return p.value * aligned(p.block_bytes); });
  }
  const auto rest = static_cast<double>(bytes % static_cast<Index>(put_alignment));
  return aligned(size - rest) + (rest > 0 ? part_of_line(rest) : 0);
}

Model load_model(const std::string& config_path) {
  static const Model built_in = [] {
    Model model;
    read(toml::parse(built_in_sunway_model), "sunway_model.toml", model);
    return model;
  }();
  Model model = built_in;
  if (!config_path.empty()) read(parse_config(config_path), config_path, model);
  return model;
}

}  // namespace meshla::sunway

#include "node_kernels/sunway/kernels/gemm_plan.hpp"

// The estimates here only choose a plan. Modelled time comes from what the kernel then does.
namespace meshla::sunway {
namespace {

class Planner {
 public:
  Planner(const GemmShape& shape, const Model& model) : shape_(shape), model_(model) {}

  GemmPlan best() {
    const Index line = line_bytes / shape_.scalar_bytes;
    for (const int fold : {1, 2}) {
      if (fold == 2 && (shape_.a_along_depth || shape_.rows < 512 || shape_.cols < 64)) continue;
      for (Index most = 8; most <= 1024; most *= 2) {
        const Index unit = std::min(most, line);
        const Index phase = unit == line ? shape_.phase : 0;
        const Index height = shape_.rows + phase;
        // A little over the round size may save a whole block.
        const Index even = round_up(evened(height, mesh_side / fold, most + most / 8), unit);
        try_widths({shape_.rows, even, phase}, fold);
        if (even < most)
          try_widths({shape_.rows, std::min(most, round_up(height, unit)), phase}, fold);
        if (most >= height || most * shape_.scalar_bytes > 2 * long_block_bytes) break;
      }
    }
    const auto by_cycles = [](const auto& a, const auto& b) { return a.cycles < b.cycles; };
    const double least = std::min_element(options_.begin(), options_.end(), by_cycles)->cycles;
    // The estimate cannot tell plans this close apart, and fewer messages are quicker to emulate.
    // Level 2, which the baseline lives on, gives up nothing for that.
    const double slack = shape_.cols == 1 || shape_.depth == 1 ? 1 : 1.03;
    std::erase_if(options_, [&](const Option& option) { return option.cycles > slack * least; });
    const auto by_messages = [](const Option& a, const Option& b) {
      return std::pair(a.messages, a.cycles) < std::pair(b.messages, b.cycles);
    };
    return std::min_element(options_.begin(), options_.end(), by_messages)->plan;
  }

 private:
  struct Option {
    GemmPlan plan;
    double cycles;
    Index messages;
  };

  /// That one CPE receives, with a step's barrier and arithmetic counted as a few more.
  Index messages(const GemmPlan& plan) const {
    const Index each_step =
        8 + (plan.a_chunk_steps > 0 ? mesh_side : 1) + (plan.b_chunk_steps > 0 ? mesh_side : 1);
    return ceil_div(plan.rows.count(), plan.tiles_down()) *
           ceil_div(plan.cols.count(), plan.tiles_across()) *
           ceil_div(shape_.depth, plan.step_depth) * each_step;
  }

  /// The side of the tiles, `across` in a block, that cover `size` in the fewest equal blocks.
  static Index evened(Index size, Index across, Index most) {
    return ceil_div(size, across * ceil_div(size, across * most));
  }

  void try_widths(Cuts rows, int fold) {
    Index previous = 0;
    for (const Index tile_kb : {76, 64, 32}) {
      const Index most = std::max<Index>(1, tile_kb * 1024 / (rows.length * shape_.scalar_bytes));
      const Index width = evened(shape_.cols, Index{mesh_side} * fold, most);
      if (width != previous) try_depths({rows, {shape_.cols, width}, fold});
      previous = width;
    }
  }

  void try_depths(GemmPlan plan) {
    for (const Index chunk_bytes : {Index{0}, long_block_bytes / 2, long_block_bytes}) {
      int fitting = 0;
      for (Index depth = 512; depth >= 4 && fitting < 3; depth /= 2) {
        if (depth > 4 && depth / 2 >= shape_.depth) continue;
        plan.step_depth = std::min(depth, shape_.depth);
        const Index steps =
            std::min(chunk_bytes / shape_.scalar_bytes / depth, ceil_div(shape_.depth, depth));
        plan.a_chunk_steps = shape_.a_along_depth && steps > 1 ? steps : 0;
        plan.b_chunk_steps = shape_.b_along_depth && steps > 1 ? steps : 0;
        if (ldm_bytes(plan) > ldm_budget) continue;
        ++fitting;
        options_.push_back({plan, estimate(plan), messages(plan)});
      }
      if (!shape_.a_along_depth && !shape_.b_along_depth) return;
    }
  }

  Index ldm_bytes(const GemmPlan& plan) const {
    const auto feeder = [&](Index width, Index chunk_steps) {
      const Index held = chunk_steps == 0 ? width : 2 * chunk_steps * ceil_div(width, mesh_side);
      return (2 * width + held) * plan.step_depth;
    };
    return shape_.scalar_bytes *
           (2 * plan.rows.length * plan.cols.length + feeder(plan.rows.length, plan.a_chunk_steps) +
            feeder(plan.fold * plan.cols.length, plan.b_chunk_steps));
  }

  double estimate(const GemmPlan& plan) const {
    const Index size = shape_.scalar_bytes;
    const Index height = plan.rows.length;
    const Index width = plan.cols.length;
    const Index down = ceil_div(plan.rows.count(), plan.tiles_down());
    const Index across = ceil_div(plan.cols.count(), plan.tiles_across());
    const double block_rows = static_cast<double>(shape_.rows) / down;
    const double block_cols = static_cast<double>(shape_.cols) / across;
    const auto get = [&](Index length) { return model_.get_block_cycles(length * size) / length; };
    const auto operand = [&](bool along_depth, Index chunk_steps, Index lines) {
      const Index chunk = plan.step_depth * std::max<Index>(chunk_steps, 1);
      return get(along_depth ? std::min(chunk, shape_.depth) : lines);
    };

    // For one block. Each unit of depth loads a column of a and a row of b.
    const double load =
        block_rows * operand(shape_.a_along_depth, plan.a_chunk_steps, height) +
        block_cols * operand(shape_.b_along_depth, plan.b_chunk_steps, plan.fold * width);
    const double gets =
        shape_.depth * load + (shape_.reads_c ? block_rows * block_cols * get(height) : 0);
    const double puts = block_rows * block_cols / height *
                        model_.put_block_cycles(height * size, height * size % line_bytes == 0);
    const double broadcast = model_.rma_latency_cycles + (height + plan.fold * width) *
                                                             plan.step_depth * size /
                                                             model_.rma_bytes_per_cycle;
    const double multiply =
        std::max<double>(ceil_div(height, 8) * width * (shape_.complex ? 4 : 1) *
                             std::max<double>(plan.step_depth / model_.gemm_efficiency, 2.5),
                         broadcast);
    const Index chunk_steps = std::max(plan.a_chunk_steps, plan.b_chunk_steps);
    const double overhead = (chunk_steps > 0 ? 3 : 2) * model_.barrier_cycles;
    const double compute = ceil_div(shape_.depth, plan.step_depth) * (multiply + overhead);

    const double first_load = load * std::min(shape_.depth, plan.step_depth * (chunk_steps + 1));
    return std::max(first_load + compute, gets + multiply) + plan.fold * broadcast +
           (down * across - 1) * std::max(compute, gets + puts + multiply) + puts;
  }

  const GemmShape& shape_;
  const Model& model_;
  std::vector<Option> options_;
};

}  // namespace

GemmPlan plan_gemm(const GemmShape& shape, const Model& model) {
  return Planner(shape, model).best();
}

}  // namespace meshla::sunway

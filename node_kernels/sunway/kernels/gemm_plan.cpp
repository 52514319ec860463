#include "node_kernels/sunway/kernels/gemm_plan.hpp"

#include <utility>

// The estimates here only choose a plan. Modelled time comes from what the kernel then does.
namespace meshla::sunway {
namespace {

/// From this many rows and columns on, a product is worth a finer search.
constexpr Index large_side = 2048;

/// Cuts in the fewest blocks whose tiles are about `most` long, or shorter.
TileCuts evened(TileCuts cuts, Index most) {
  cuts.blocks = std::min(cuts.units(), ceil_div(cuts.size + cuts.phase, cuts.tiles * most));
  return cuts;
}

class Estimate {
 public:
  Estimate(const GemmShape& shape, const Model& model, const GemmPlan& plan)
      : shape_(shape), model_(model), plan_(plan) {}

  double cycles() const {
    const TileCuts& rows = plan_.rows;
    const TileCuts& cols = plan_.cols;
    double total = 0;
    // Tiles have two heights and two widths.
    for (const Index taller : {0, 1}) {
      for (const Index wider : {0, 1}) {
        const Index count = blocks_with(rows, taller) * blocks_with(cols, wider);
        if (count == 0) continue;
        const Costs each = block((rows.units() / rows.blocks + taller) * rows.unit,
                                 cols.units() / cols.blocks + wider);
        total += count * each.next;
      }
    }
    const Costs first = block(rows.longest(), cols.longest());
    return total - first.next + first.first + first.puts;
  }

 private:
  struct Costs {
    double puts;
    /// The time of a block that follows another.
    double next;
    /// As the first block, with nothing loaded ahead and nothing to put.
    double first;
  };

  static Index blocks_with(const TileCuts& cuts, Index extra_unit) {
    const Index longer = cuts.units() % cuts.blocks;
    return extra_unit == 1 ? longer : cuts.blocks - longer;
  }
  /// How much of its tiles is inside c.
  static double filled(const TileCuts& cuts) {
    return static_cast<double>(cuts.size) / (cuts.units() * cuts.unit * cuts.tiles);
  }

  Index steps() const { return ceil_div(shape_.depth, plan_.step_depth); }
  double get(Index length) const {
    return model_.get_block_cycles(length * shape_.scalar_bytes) / length;
  }
  double vectors(Index rows, Index cols) const {
    return ceil_div(rows, 8) * cols * (shape_.complex ? 2 : 1);
  }
  /// Only a long run of even loads keeps main memory quite full.
  double burstiness() const {
    const bool long_run = std::min({shape_.rows, shape_.cols, 2 * shape_.depth}) >= large_side;
    return long_run && plan_.a_chunk_steps == 0 ? 1 : 1.03;
  }
  /// What one load covers.
  Index load_depth(const Feed& feed) const {
    if (!feed.chunked()) return plan_.step_depth;
    return ceil_div(shape_.depth, ceil_div(steps(), feed.chunk_steps));
  }
  /// What sending an operand takes from a CPE in each step.
  double sending(const Feed& feed) const {
    const double copy = (feed.in_panels ? 3 : 2) * vectors(plan_.step_depth, feed.share());
    return (feed.twinned ? 3 : 2) * model_.issue_cycles +
           (feed.chunked() ? model_.call_cycles + copy : 0);
  }

  Costs block(Index height, Index width) const {
    const Feed a = plan_.a_feed();
    const Feed b = plan_.b_feed();
    const Index size = shape_.scalar_bytes;
    const double rows = height * plan_.rows.tiles * filled(plan_.rows);
    const double cols = width * plan_.cols.tiles * filled(plan_.cols);

    // Each unit of depth loads a column of a and a row of b.
    const double load_a = rows * get(shape_.a_along_depth ? load_depth(a) : height);
    const double load_b = cols * get(shape_.b_along_depth ? load_depth(b) : plan_.fold() * width);
    const double gets =
        shape_.depth * (load_a + load_b) + (shape_.reads_c ? rows * cols * get(height) : 0);
    const double puts = rows * cols / height *
                        model_.put_block_cycles(height * size, height * size % line_bytes == 0);

    const double depth = static_cast<double>(shape_.depth) / steps();
    const double broadcast = model_.rma_latency_cycles + (height + plan_.fold() * width) * depth *
                                                             size / model_.rma_bytes_per_cycle;
    const bool transposes = shape_.a_along_depth && !a.in_panels && width >= 4;
    const double multiply =
        std::max(vectors(height, width) *
                         std::max((shape_.complex ? 2 : 1) * depth / model_.gemm_efficiency, 2.5) +
                     (transposes ? 3 * vectors(plan_.step_depth, height) : 0),
                 broadcast);
    const double overhead =
        model_.barrier_cycles + model_.call_cycles + model_.issue_cycles + sending(a) + sending(b);
    const double compute = steps() * (multiply + overhead) + 3 * vectors(height, width);

    const double first_load = load_a * load_depth(a) + load_b * load_depth(b);
    const double first = std::max(first_load + compute, gets + multiply) + plan_.fold() * broadcast;
    // On each side of a block, a chunk is at hand: of a within a row of blocks, and of b at its
    // ends.
    const auto at_hand = [&](const Feed& feed, double load) {
      return feed.chunked() ? load * std::min(load_depth(feed), shape_.depth / 2) : 0;
    };
    const auto next = [&](Index ends) {
      const double saved = (2 - ends) * at_hand(a, load_a) + ends * at_hand(b, load_b);
      return std::max(compute, burstiness() * (gets - saved + puts) + multiply);
    };
    const Index across = plan_.cols.blocks;
    return {puts, across == 1 ? next(2) : (2 * next(1) + (across - 2) * next(0)) / across, first};
  }

  const GemmShape& shape_;
  const Model& model_;
  const GemmPlan& plan_;
};

class Planner {
 public:
  Planner(const GemmShape& shape, const Model& model) : shape_(shape), model_(model) {}

  GemmPlan best(bool tunes_level_2) {
    const bool large = std::min(shape_.rows, shape_.cols) >= large_side;
    for (const Index fold : {1, 2}) {
      if (fold == 2 && (shape_.rows < 512 || shape_.cols < 64)) continue;
      try_round_heights(fold);
      if (large) try_all_heights(fold);
    }
    const auto by_cycles = [](const auto& a, const auto& b) { return a.cycles < b.cycles; };
    const double least = std::min_element(options_.begin(), options_.end(), by_cycles)->cycles;
    // The estimate cannot tell plans this close apart, and fewer messages are quicker to emulate.
    // Large products give up nothing for that.
    const bool level_2 = shape_.cols == 1 || shape_.depth == 1;
    const double launch = model_.launch_microseconds * model_.clock_ghz * 1e3;
    double slack = large ? 0 : 0.03 * least;
    if (level_2) slack = tunes_level_2 ? 0 : 0.05 * (least + launch);
    std::erase_if(options_, [&](const Option& option) { return option.cycles > least + slack; });
    const auto by_messages = [](const Option& a, const Option& b) {
      return std::pair(messages(a.plan, a.steps), a.cycles) <
             std::pair(messages(b.plan, b.steps), b.cycles);
    };
    return std::min_element(options_.begin(), options_.end(), by_messages)->plan;
  }

 private:
  struct Option {
    GemmPlan plan;
    Index steps;
    double cycles;
  };

  /// That one CPE receives, with a step's barrier and arithmetic counted as a few more.
  static Index messages(const GemmPlan& plan, Index steps) {
    const Index each_step =
        8 + (plan.a_chunk_steps > 0 ? mesh_side : 1) + (plan.b_chunk_steps > 0 ? mesh_side : 1);
    return plan.rows.blocks * plan.cols.blocks * steps * each_step;
  }

  Index line() const { return line_bytes / shape_.scalar_bytes; }
  Index steps(const GemmPlan& plan) const { return ceil_div(shape_.depth, plan.step_depth); }
  TileCuts cut_cols(Index fold, Index most) const {
    return evened({shape_.cols, 1, 0, mesh_side * fold}, most);
  }

  void try_round_heights(Index fold) {
    for (Index most = 8; most <= 1024; most *= 2) {
      const Index unit = std::min(most, line());
      const Index phase = unit == line() ? shape_.phase : 0;
      const Index height = shape_.rows + phase;
      // A little over the round size may save a whole block.
      const TileCuts even = evened({shape_.rows, unit, phase, mesh_side / fold}, most + most / 8);
      try_widths(even, fold);
      // Longer DMA blocks may be worth idle CPEs.
      const Index whole = std::min(most, round_up(height, unit));
      if (even.longest() < most)
        try_widths(evened({shape_.rows, whole, phase, even.tiles}, whole), fold);
      if (most >= height || most * shape_.scalar_bytes > 2 * long_block_bytes) break;
    }
  }

  void try_widths(const TileCuts& rows, Index fold) {
    Index previous = 0;
    for (const Index tile_kb : {76, 64, 32}) {
      const Index most = tile_kb * 1024 / (rows.longest() * shape_.scalar_bytes);
      const TileCuts cols = cut_cols(fold, std::max<Index>(most, 1));
      if (std::exchange(previous, cols.longest()) != cols.longest()) try_depths({rows, cols});
    }
  }

  void try_depths(GemmPlan plan) {
    for (const Index chunk_bytes : {Index{0}, long_block_bytes / 2, long_block_bytes}) {
      int fitting = 0;
      for (const Index depth : {512, 256, 128, 64, 32, 24, 16, 12, 8, 4}) {
        if (fitting == 5) break;
        if (depth > 4 && depth / 2 >= shape_.depth) continue;
        plan.step_depth = std::min(depth, shape_.depth);
        set_chunks(plan, chunk_bytes, chunk_bytes);
        fitting += try_plan(plan) ? 1 : 0;
      }
      if (!shape_.a_along_depth && !shape_.b_along_depth) return;
    }
  }

  /// Near the peak, main memory is as busy as the CPEs, and each KB of LDM counts.
  void try_all_heights(Index fold) {
    constexpr Index chunk_unit = long_block_bytes / 8;
    const auto chunk_choices = [](bool along_depth) { return along_depth ? 8 : 3; };
    Index previous = 0;
    for (Index lines = 5; lines <= 24; ++lines) {
      GemmPlan plan{evened({shape_.rows, line(), shape_.phase, mesh_side / fold}, lines * line()),
                    {}};
      if (std::exchange(previous, plan.rows.blocks) == plan.rows.blocks) continue;
      for (const Index depth : {5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24}) {
        plan.step_depth = std::min(depth, shape_.depth);
        for (Index a = 3; a <= chunk_choices(shape_.a_along_depth); ++a) {
          for (Index b = 3; b <= chunk_choices(shape_.b_along_depth); ++b) {
            set_chunks(plan, a * chunk_unit, b * chunk_unit);
            try_widest(plan);
          }
        }
      }
    }
  }

  void try_widest(GemmPlan plan) {
    const Index most = ldm_budget / (2 * plan.rows.longest() * shape_.scalar_bytes);
    plan.cols = cut_cols(plan.fold(), most);
    while (!try_plan(plan) && plan.cols.longest() > most / 2) {
      plan.cols = cut_cols(plan.fold(), plan.cols.longest() - 1);
    }
  }

  /// No longer than `bytes` ask for, nor than an even cut needs.
  void set_chunks(GemmPlan& plan, Index a_bytes, Index b_bytes) const {
    const auto chunk_steps = [&](bool along_depth, Index bytes) -> Index {
      const Index most =
          std::min(ceil_div(bytes / shape_.scalar_bytes, plan.step_depth), steps(plan));
      return along_depth && most > 1 ? ceil_div(steps(plan), ceil_div(steps(plan), most)) : 0;
    };
    plan.a_chunk_steps = chunk_steps(shape_.a_along_depth, a_bytes);
    plan.b_chunk_steps = chunk_steps(shape_.b_along_depth, b_bytes);
  }

  /// Returns whether it fits the LDM.
  bool try_plan(GemmPlan plan) {
    // Twins cannot halve a piece that runs along the depth.
    if (plan.fold() == 2 && shape_.a_along_depth && plan.a_chunk_steps == 0) return false;
    plan.a_in_panels =
        plan.a_chunk_steps > 0 && plan.rows.longest() >= 64 && plan.cols.longest() >= 4;
    Index entries = 2 * plan.tile_entries();
    for (const Feed& feed : {plan.a_feed(), plan.b_feed()}) {
      entries += feed.slot_entries() + feed.held_entries() + feed.staged_entries();
    }
    if (entries * shape_.scalar_bytes > ldm_budget) return false;
    options_.push_back({plan, steps(plan), Estimate(shape_, model_, plan).cycles()});
    return true;
  }

  const GemmShape& shape_;
  const Model& model_;
  std::vector<Option> options_;
};

}  // namespace

GemmPlan plan_gemm(const GemmShape& shape, const Model& model, bool tunes_level_2) {
  return Planner(shape, model).best(tunes_level_2);
}

}  // namespace meshla::sunway

#include "meshla/sunway/mesh.hpp"

#include <fmt/ranges.h>

#include <optional>
#include <utility>

#include "node_kernels/host/host_backend.hpp"
#include "node_kernels/host/team.hpp"
#include "node_kernels/sunway/emulator/core.hpp"
#include "node_kernels/sunway/emulator/replay.hpp"
#include "src/fail.hpp"
#include "src/machine.hpp"

namespace meshla::sunway {
namespace {

int workers_of(const MeshOptions& options) {
  require(options.workers >= 0, "a mesh cannot have {} workers", options.workers);
  return std::min(mesh_size, options.workers > 0 ? options.workers
                                                 : machine::count_cores(machine::allowed_cpus()));
}

/// Such as "CPEs 0-7, 9".
std::string describe_set(CpeSet set) {
  std::vector<std::string> runs;
  for (CpeSet rest = set; rest != 0;) {
    const int first = std::countr_zero(rest);
    const int last = first + std::countr_one(rest >> first) - 1;
    runs.push_back(first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last));
    rest &= ~(only(last) | (only(last) - 1));
  }
  return fmt::format("CPE{} {}", std::has_single_bit(set) ? "" : "s", fmt::join(runs, ", "));
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  launches += other.launches;
  cycles += other.cycles;
  variant_cycles.resize(std::max(variant_cycles.size(), other.variant_cycles.size()));
  for (std::size_t i = 0; i < other.variant_cycles.size(); ++i) {
    variant_cycles[i] += other.variant_cycles[i];
  }
  seconds += other.seconds;
  ldm_peak_bytes = std::max(ldm_peak_bytes, other.ldm_peak_bytes);
  dma_bytes += other.dma_bytes;
  rma_bytes += other.rma_bytes;
  return *this;
}

class Mesh::Emulator {
 public:
  explicit Emulator(const MeshOptions& options)
      : variants_(options.variants),
        // Staggered, or the same address in all scratchpads would compete for one set of the cache.
        ldm_stride_(round_up(options.model.ldm_bytes(), 4096) + Index{17} * 64),
        ldm_(host::allocate((mesh_size + barrier_count) * ldm_stride_)),
        group_{options.model, Fibers({.capacity = mesh_size,
                                      .workers = workers_of(options),
                                      .stack_bytes = std::size_t{1} << 20,
                                      .shuffle = options.shuffle})} {
    if (!options.trace.empty()) trace_.emplace(options.trace, options.model.clock_ghz);
    group_.arithmetic.resize(workers_of(options));
    for (auto& arithmetic : group_.arithmetic) arithmetic = host::make_backend({.threads = 1});
    for (int id = 0; id < mesh_size; ++id) {
      group_.cores.push_back(std::make_unique<Core>(group_, id, ldm_.get() + id * ldm_stride_));
    }
    for (int scope = 0; scope < barrier_count; ++scope) {
      group_.replica_ldms[scope] = ldm_.get() + (mesh_size + scope) * ldm_stride_;
    }
  }

  Usage launch(std::string_view name, const std::function<void(Cpe&)>& kernel) {
    require(Fibers::current() < 0, "kernel '{}' cannot be launched from inside a kernel", name);
    for (const auto& core : group_.cores) core->restart();
    for (Barrier& barrier : group_.barriers) {
      barrier.arrived = 0;
      barrier.clocks = {};
    }
    const auto run_on = [&](int fiber) {
      const int id = mirrored(fiber);
      Cpe cpe(*group_.cores[id], id);
      kernel(cpe);
      group_.cores[id]->leave();
    };
    group_.fibers.run(mesh_size, run_on, [&] { report(name); });
    for (const auto& core : group_.cores) {
      core->check_nothing_pending();
      if (!core->mistake().empty()) report(name);
    }
    Usage usage = measure(name);
    total += usage;
    return usage;
  }

  const Model& model() const { return group_.model; }

  Usage total;

 private:
  /// Names the mistake of the lowest CPE that made one, or else the deadlock.
  [[noreturn]] void report(std::string_view name) const {
    std::string cause;
    bool only_barriers = true;
    std::vector<std::pair<std::string, CpeSet>> states;
    for (int id = 0; id < mesh_size; ++id) {
      const Core& core = *group_.cores[id];
      if (cause.empty()) cause = core.mistake();
      only_barriers = only_barriers && !core.waits_for_transfers();
      const std::string state = core.describe_state();
      auto same = std::find_if(states.begin(), states.end(),
                               [&](const auto& known) { return known.first == state; });
      if (same == states.end()) same = states.emplace(states.end(), state, 0);
      same->second |= only(id);
    }
    if (cause.empty()) {
      cause = only_barriers ? "mismatched barriers: not every CPE of the scope comes to them"
                            : "deadlock: no CPE can go on";
    }
    for (const auto& [state, set] : states) {
      cause += fmt::format("\n  {}: {}", describe_set(set), state);
    }
    fail(Error::Kind::input, "kernel '{}': {}", name, cause);
  }

  Usage measure(std::string_view name) {
    Usage usage;
    usage.launches = 1;
    Replay::Logs logs;
    for (int id = 0; id < mesh_size; ++id) {
      logs[id] = &group_.cores[id]->log();
      usage.ldm_peak_bytes = std::max(usage.ldm_peak_bytes, group_.cores[id]->ldm_used());
      for (const Event& event : logs[id]->events) {
        if (event.kind == Event::Kind::rma) usage.rma_bytes += event.amount;
        if (event.kind < Event::Kind::rma) usage.dma_bytes += event.amount;
      }
    }
    usage.cycles = replay_.run(logs, model(), trace_ && !trace_->full() ? &*trace_ : nullptr);
    usage.seconds = usage.cycles / (model().clock_ghz * 1e9) + model().launch_microseconds / 1e6;
    for (const Model& variant : variants_) {
      usage.variant_cycles.push_back(replay_.run(logs, variant, nullptr));
    }
    if (trace_) trace_->end_launch(name, usage.cycles, model().launch_microseconds);
    return usage;
  }

  std::vector<Model> variants_;
  Index ldm_stride_;
  Memory ldm_;
  CoreGroup group_;
  Replay replay_;
  std::optional<Trace> trace_;
};

Mesh::Mesh(const MeshOptions& options) : emulator_(std::make_unique<Emulator>(options)) {}

Mesh::~Mesh() = default;

Usage Mesh::launch(std::string_view name, const std::function<void(Cpe&)>& kernel) {
  return emulator_->launch(name, kernel);
}

Usage Mesh::take_usage() { return std::exchange(emulator_->total, {}); }

const Model& Mesh::model() const { return emulator_->model(); }

}  // namespace meshla::sunway

#include "apps/bench/peer_search.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "src/fail.hpp"

namespace meshla::bench {
namespace {

constexpr std::array<Index, 7> usual_blocks{32, 48, 64, 96, 128, 192, 256};

// Up to this many operations per rank, every setting of the peer is tried.
constexpr double flops_of_full_search = 1e10;
// Beyond that, a library and grid are dropped if they were this much slower at half the size.
constexpr double hopeless_slowdown = 1.2;
constexpr double slowdown_from_noise = 1.03;

bool differ_only_in_block(const PeerSetting& a, const PeerSetting& b) {
  return a.library == b.library && a.shape == b.shape && a.is_distributed() == b.is_distributed();
}

// In this order: the block sizes next to the fastest setting's; the next larger one for any setting
// that is as fast within noise; and the fastest one's block size for the other libraries and grids.
std::optional<PeerSetting> next_to_try(const PeerSearch::Settings& tried) {
  PeerSearch::Settings wanted;
  const auto want_neighbor = [&](const PeerSetting& setting, Index step) {
    const Index place = std::find(usual_blocks.begin(), usual_blocks.end(), setting.block) -
                        usual_blocks.begin() + step;
    if (!setting.is_distributed() || place < 0 || place >= std::ssize(usual_blocks)) return;
    wanted.push_back({setting.library, setting.shape, usual_blocks[place]});
  };
  const PeerSetting& best = tried.front();
  want_neighbor(best, 1);
  want_neighbor(best, -1);
  for (const PeerSetting& setting : tried) {
    if (setting.score.seconds <= slowdown_from_noise * best.score.seconds)
      want_neighbor(setting, 1);
  }
  for (const PeerSetting& setting : tried) {
    if (setting.is_distributed() && best.is_distributed())
      wanted.push_back({setting.library, setting.shape, best.block});
  }

  for (const PeerSetting& setting : wanted) {
    const auto is_same = [&](const PeerSetting& t) {
      return differ_only_in_block(t, setting) && t.block == setting.block;
    };
    if (std::none_of(tried.begin(), tried.end(), is_same)) return setting;
  }
  return std::nullopt;
}

}  // namespace

void sort_by_speed(std::vector<PeerSetting>& settings) {
  std::stable_sort(settings.begin(), settings.end(),
                   [](const auto& a, const auto& b) { return a.score.seconds < b.score.seconds; });
}

PeerSearch::PeerSearch(std::span<const reference::Library> libraries, int ranks,
                       std::vector<Index> blocks, Measure measure)
    : libraries_(libraries),
      ranks_(ranks),
      blocks_(std::move(blocks)),
      measure_(std::move(measure)) {}

PeerSearch::Settings PeerSearch::survey(const Problem& problem) {
  const bool is_short = problem.work() <= flops_of_full_search * ranks_;
  if (!blocks_.empty() || is_short || problem.routine == Routine::gemr2d) return try_all(problem);
  const Problem half = problem.halved();
  if (!known_.contains(half.label())) remember(half, survey(half));
  return climb(problem, known_.at(half.label()));
}

PeerSearch::Settings PeerSearch::try_all(const Problem& problem) const {
  std::span<const Index> blocks = blocks_;
  if (blocks.empty()) blocks = usual_blocks;
  Settings settings;
  for (const reference::Library& library : libraries_) {
    // That p?gemm cuts a communicator of Open MPI to 32 bits, and crashes.
    if (problem.routine == Routine::gemm && ranks_ > 1 && library.blas.starts_with("MKL 2025."))
      continue;
    if (problem.routine == Routine::gemr2d) {
      settings.push_back({&library, problem.from.shape, problem.from.block});
      continue;
    }
    if (ranks_ == 1 && problem.is_factorization()) settings.push_back({&library});
    for (int rows = 1; rows <= ranks_; ++rows) {
      if (ranks_ % rows != 0) continue;
      for (const Index block : blocks) settings.push_back({&library, {rows, ranks_ / rows}, block});
    }
  }
  require(!settings.empty(),
          "the p?gemm of MKL 2025 crashes on several ranks; add another library");
  for (PeerSetting& setting : settings) measure_(problem, setting);
  sort_by_speed(settings);
  return settings;
}

// Starts each promising library and grid at the block size that suited it at half the size.
PeerSearch::Settings PeerSearch::climb(const Problem& problem, const Settings& at_half_size) const {
  Settings tried;
  const auto attempt = [&](PeerSetting setting) {
    setting.score = {};
    measure_(problem, setting);
    tried.push_back(setting);
    sort_by_speed(tried);
  };
  const double hopeless = hopeless_slowdown * at_half_size.front().score.seconds;
  for (const PeerSetting& setting : at_half_size) {
    const auto is_alike = [&](const PeerSetting& t) { return differ_only_in_block(t, setting); };
    if (setting.score.seconds <= hopeless && std::none_of(tried.begin(), tried.end(), is_alike)) {
      attempt(setting);
    }
  }
  while (const std::optional<PeerSetting> next = next_to_try(tried)) attempt(*next);
  return tried;
}

}  // namespace meshla::bench

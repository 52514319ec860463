#include "apps/bench/peer_search.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace meshla::bench {
namespace {

constexpr std::array<Index, 7> usual_blocks{32, 48, 64, 96, 128, 192, 256};

// Up to this many operations per rank, every setting of the peer is tried.
constexpr double flops_of_full_search = 1e10;
// Beyond that, a library and grid are dropped if they were this much slower at half the size.
constexpr double hopeless_slowdown = 1.2;

bool differ_only_in_block(const PeerSetting& a, const PeerSetting& b) {
  return a.library == b.library && a.shape == b.shape;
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
  if (!blocks_.empty() || problem.flops() <= flops_of_full_search * ranks_) {
    return try_all(problem);
  }
  const Problem half = problem.halved();
  if (!known_.contains(half.label())) remember(half, survey(half));
  return climb(problem, known_.at(half.label()));
}

PeerSearch::Settings PeerSearch::try_all(const Problem& problem) const {
  std::span<const Index> blocks = blocks_;
  if (blocks.empty()) blocks = usual_blocks;
  Settings settings;
  for (const reference::Library& library : libraries_) {
    for (int rows = 1; rows <= ranks_; ++rows) {
      if (ranks_ % rows != 0) continue;
      for (const Index block : blocks) {
        settings.push_back({&library, {rows, ranks_ / rows}, block});
        measure_(problem, settings.back());
      }
    }
  }
  sort_by_speed(settings);
  return settings;
}

// Tries each promising library and grid with the block size that suited it at half the size. Then
// tries the block sizes next to the fastest setting's, until it has beaten both, and the others
// with its block size.
PeerSearch::Settings PeerSearch::climb(const Problem& problem, const Settings& at_half_size) const {
  Settings tried;
  const auto attempt = [&](PeerSetting setting, Index block) {
    setting = {setting.library, setting.shape, block};
    measure_(problem, setting);
    tried.push_back(setting);
    sort_by_speed(tried);
  };
  const auto was_tried = [&](const PeerSetting& like, std::optional<Index> block) {
    return std::any_of(tried.begin(), tried.end(), [&](const PeerSetting& setting) {
      return differ_only_in_block(setting, like) && setting.block == block.value_or(setting.block);
    });
  };

  const double hopeless = hopeless_slowdown * at_half_size.front().score.seconds;
  for (const PeerSetting& setting : at_half_size) {
    if (setting.score.seconds <= hopeless && !was_tried(setting, std::nullopt)) {
      attempt(setting, setting.block);
    }
  }
  while (true) {
    const PeerSetting& best = tried.front();
    const auto* const place = std::find(usual_blocks.begin(), usual_blocks.end(), best.block);
    const auto rival = std::find_if(tried.begin(), tried.end(), [&](const PeerSetting& setting) {
      return !was_tried(setting, best.block);
    });
    if (best.block != usual_blocks.back() && !was_tried(best, place[1])) {
      attempt(best, place[1]);
    } else if (best.block != usual_blocks.front() && !was_tried(best, place[-1])) {
      attempt(best, place[-1]);
    } else if (rival != tried.end()) {
      attempt(*rival, best.block);
    } else {
      return tried;
    }
  }
}

}  // namespace meshla::bench

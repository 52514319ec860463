#pragma once

#include "node_kernels/cuda/device/transposition.hpp"
#include "node_kernels/cuda/launcher.hpp"

namespace meshla::cuda {

/// Launches the steps of an in-place transposition.
template <Scalar T>
class TranspositionSteps {
  using V = Number<T>;

 public:
  static transposition::Plan plan(Index rows, Index cols, Index ld) {
    // A restride's blocks are at least half full, and each has a flag.
    const Index blocks = 2 * ceil_div(rows * cols * Index{sizeof(T)}, restride_block_bytes) + 1;
    return transposition::make_plan(
        rows, cols, ld, sizeof(T),
        {.tile_bytes = transposition_tile_bytes,
         .fast_tile_bytes = transposition_tile_bytes,
         .run_overhead_bytes = 96,
         .line_bytes = 32,
         .strands = 8192,
         .cache_bytes = std::numeric_limits<Index>::max(),
         .room_bytes = round_up((first_flag + blocks) * Index{sizeof(Index)}, 256)});
  }

  TranspositionSteps(Launcher& launcher, std::byte* room) : launcher_(launcher), room_(room) {}

  /// In the widest words that the runs are made of.
  void move(const transposition::RunArrays<T>& arrays,
            const transposition::Strands& strands) const {
    const auto bits =
        reinterpret_cast<std::uintptr_t>(arrays.first) | arrays.run_length * sizeof(T);
    if (bits % 16 == 0) return move_words<Pair<double>>(arrays, strands);
    if (bits % 8 == 0) return move_words<double>(arrays, strands);
    move_words<float>(arrays, strands);
  }

  void move(const transposition::Tiles<T>& tiles) const {
    launcher_.run(TransposeTiles<V>{
        {tiles.op, reinterpret_cast<V*>(tiles.first), tiles.rows, tiles.cols, tiles.count}});
  }

  void move(const transposition::Restride<T>& job) const {
    const transposition::RestrideBlocks<V> parts({numbers(job.from), numbers(job.to)},
                                                 RestrideInTurns<V>::entries);
    auto* const counters = reinterpret_cast<Index*>(room_);
    launcher_.stream().clear(counters, (first_flag + parts.count()) * sizeof(Index));
    launcher_.run(RestrideInTurns<V>{parts, counters, counters + first_flag});
  }

 private:
  /// The count of turns has a cache line to itself.
  static constexpr Index first_flag = 16;

  template <class Word>
  void move_words(const transposition::RunArrays<T>& arrays,
                  const transposition::Strands& strands) const {
    using transposition::Strand;
    const transposition::RunArrays<Word> words{
        reinterpret_cast<Word*>(arrays.first),
        arrays.run_length * Index{sizeof(T)} / Index{sizeof(Word)}, arrays.places, arrays.count,
        reinterpret_cast<Word*>(arrays.saved)};
    auto* const table = launcher_.scratch<Strand>();
    // The pieces are few, and so all in the first batch.
    constexpr Index batch = Launcher::scratch_bytes / sizeof(Strand);
    for_each_piece({0, std::ssize(strands.all)}, batch, [&](Range some) {
      launcher_.upload(std::span(strands.all).subspan(some.begin, some.size()), table);
      const Index pieces = some.begin == 0 ? strands.pieces : 0;
      launcher_.run(FollowStrands<Word>{words, strands.source, table, pieces, pieces, true});
      launcher_.run(FollowStrands<Word>{words, strands.source, table, some.size(), pieces, false});
    });
  }

  Launcher& launcher_;
  std::byte* room_;
};

}  // namespace meshla::cuda

#pragma once

#include <limits>
#include <string>
#include <vector>

#include "dist/all_to_all.hpp"
#include "dist/io/rounds.hpp"
#include "dist/io/shared_reader.hpp"
#include "src/fail.hpp"

// What dense and sparse matrices share in reading a file with coordinates.
namespace meshla::io {

/// An entry in the indices that the rank which holds it works with.
template <Scalar T>
struct LocalEntry : formats::Entry<T> {
  bool is_mirror_image;
};

struct Address {
  int rank;
  Index row;
  Index col;
};

/// Takes each entry, and its mirror image, to the address that locate(row, col) gives, and calls
/// `add` on all ranks with a span of those that have arrived, in the order of the file.
template <Scalar T, class Locate, class Add>
void deal_coordinates(SharedReader& reader, const GridState& state, Locate locate, Add add) {
  const formats::Header& header = reader.header();
  // An entry with its indices is several times the size of a bare value, and a whole round of them
  // may be bound for one rank.
  const Index per_piece = ceil_div(piece_entries(state), std::max(4, reader.workers() / 64));
  const Index per_round = per_piece * reader.workers();

  std::vector<formats::Entry<T>> entries;
  std::vector<std::vector<LocalEntry<T>>> outgoing(state.all().size());
  ByRank<LocalEntry<T>> incoming;
  // A locator may remember where it last was, and mirror images are elsewhere.
  Locate locate_mirror_image = locate;
  const auto send = [&](Address to, Index line, T value, bool is_mirror_image) {
    outgoing[to.rank].push_back({{to.row, to.col, line, value}, is_mirror_image});
  };
  for_each_piece({0, header.entries}, per_round, [&](Range round) {
    std::vector<Index> counts;
    for_each_piece(round, per_piece, [&](Range piece) { counts.push_back(piece.size()); });
    reader.deal(counts, [&](const formats::Piece& piece) {
      entries.resize(piece.entries);
      formats::decode_entries(header, piece, std::span(entries));
      for (const formats::Entry<T>& entry : entries) {
        send(locate(entry.row, entry.col), entry.line, entry.value, false);
        if (header.symmetry == formats::Symmetry::general || entry.row == entry.col) continue;
        send(locate_mirror_image(entry.col, entry.row), entry.line,
             formats::mirrored(header.symmetry, entry.value), true);
      }
    });
    all_to_all(state, outgoing, incoming);
    for (auto& sent : outgoing) sent.clear();
    add(std::span<const LocalEntry<T>>(incoming.items));
  });
}

/// The faults that only show where entries meet. Positions are global, and count from 0.
class Collisions {
 public:
  void both_triangles(Index line, Index row, Index col) {
    note(line, row, col,
         "both ({0}, {1}) and ({1}, {0}) are stored, though the banner implies one from the "
         "other; keep one triangle, or declare the matrix general");
  }
  void overflow(Index line, Index row, Index col) {
    note(line, row, col, "the sum of the repeats of ({}, {}) overflows");
  }

  /// Runs `step`, then throws for the earliest line that any rank has found fault with.
  void agree(const GridState& grid, const std::function<void()>& step) const {
    grid.all_or_none(step);
    const Index earliest = grid.all().all_reduced(Reduce::min, line_);
    if (earliest == no_line) return;
    grid.all_or_none([&] { require(line_ != earliest, "line {}: {}", earliest, cause_); });
  }

 private:
  static constexpr Index no_line = std::numeric_limits<Index>::max();

  void note(Index line, Index row, Index col, fmt::format_string<Index, Index> cause) {
    if (line >= line_) return;
    line_ = line;
    cause_ = fmt::format(cause, row + 1, col + 1);
  }

  Index line_ = no_line;
  std::string cause_;
};

}  // namespace meshla::io

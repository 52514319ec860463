#pragma once

#include <array>
#include <vector>

#include "node_kernels/sunway/kernels/layout.hpp"

// A sparse matrix as 64 streams of bytes, each of which one CPE reads once, from start to end.
//
// The rows are dealt to the CPEs in strips, and as many as they can hold sums for are a band. The
// pages of x that a band has entries in pass through the scratchpads, a window of eight at a time.
// A stream is therefore:
//
//   for each band:     BandHeader
//     for each window:   WindowHeader
//       for each group:    GroupHeader, and the arrays of its EqualRows
//     for each of the CPE's own shared rows: SharedRow
namespace meshla::sunway {

/// A stream is loaded in packets. A record that the rest of one has no room for starts the next.
inline constexpr Index packet_bytes = Index{8} * 1024;
inline constexpr Index record_alignment = 8;

/// Where a record of `bytes` starts, if the one before it ended at `end`.
constexpr Index record_start(Index end, Index bytes) {
  const Index start = round_up(end, record_alignment);
  return start % packet_bytes + bytes > packet_bytes ? round_up(start, packet_bytes) : start;
}

inline constexpr Index most_page_bytes = Index{8} * 1024;
inline constexpr Index most_band_bytes = Index{96} * 1024;
inline constexpr Index most_shared_bytes = 2048;
inline constexpr LocalIndex no_page = -1;

struct BandHeader {
  std::int32_t windows;
  /// Rows too long for one CPE. All CPEs take part in them, with sums after those of their own.
  std::uint16_t shared_rows;
  std::uint16_t own_shared_rows;
};

struct WindowHeader {
  std::int32_t groups;
  /// That of this CPE's mesh column, in this window and in the eighth after it.
  LocalIndex page;
  LocalIndex later_page;
  /// A bit for each page that this CPE's mesh row has entries in.
  std::uint32_t wanted;
};

/// Its arrays are the values, the columns in the window, and the rows among the CPE's sums.
struct GroupHeader {
  std::uint16_t rows;
  std::uint16_t length;

  Index entries() const { return Index{rows} * length; }
  Index bytes(Index entry_bytes) const {
    return entries() * entry_bytes + (entries() + rows) * bytes_of<TileIndex>;
  }
};

/// Both among the CPE's sums.
struct SharedRow {
  TileIndex from;
  TileIndex to;
};

struct Stream {
  /// Where the values of a group are, for the MPE to set them.
  struct Group {
    Index offset;
    GroupHeader shape;
  };

  std::vector<std::byte> bytes;
  /// The page that this CPE is the first to load.
  LocalIndex first_page = no_page;
  std::vector<Group> groups;
  /// For each row of each group, its first entry in the pattern.
  std::vector<Index> sources;
};

struct StreamLayout {
  /// `bytes_of_entry` is for all samples. The values are left as zeros.
  StreamLayout(const Pattern& pattern, Index bytes_of_entry);

  /// `values` are in the order of the pattern.
  void set_values(const std::byte* values);
  Index bytes() const;

  Index band_count() const { return ceil_div(strips.count(), strips_each * mesh_size); }
  /// The most rows of a band that one CPE has.
  Index rows_each() const { return strips_each * strips.length; }
  /// The rows of the k-th strip that a CPE has in a band, which are empty past the last.
  Range strip(Index band, int cpe, Index k) const {
    return strips.piece((band * strips_each + k) * mesh_size + cpe);
  }

  Index entry_bytes;
  Cuts strips;
  Index strips_each;
  Cuts pages;
  std::array<Stream, mesh_size> streams;
};

}  // namespace meshla::sunway

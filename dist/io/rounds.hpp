#pragma once

#include <algorithm>

#include "dist/grid_state.hpp"
#include "src/formats/header.hpp"

// A file is read or written in rounds. In each, worker k, which is rank k, turns the k-th piece
// from bytes into numbers or back. So the lowest rank with an error has the earliest one. All ranks
// are workers if they can all open the file; otherwise rank 0 relays the bytes.
namespace meshla::io {

/// The most entries in a piece: few enough that it stays in cache.
inline Index piece_entries(const GridState& state) {
  return std::min<Index>(state.piece_size(), Index{1} << 16);
}

/// Binary entries take longer to send than to convert. For text, rank 0 can keep only so many busy.
inline int relayed_workers(const GridState& state, formats::Format format) {
  return format == formats::Format::npy ? 1 : std::min(state.all().size(), 16);
}

}  // namespace meshla::io

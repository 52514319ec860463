#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "meshla/sunway/cpe.hpp"

namespace meshla::sunway {

/// A set of CPEs, a bit for each.
using CpeSet = std::uint64_t;

constexpr CpeSet only(int cpe) { return CpeSet{1} << cpe; }

constexpr CpeSet members(Scope scope, int cpe) {
  if (scope == Scope::row) return CpeSet{0xff} << (cpe / mesh_side * mesh_side);
  return scope == Scope::column ? CpeSet{0x0101010101010101} << (cpe % mesh_side) : ~CpeSet{0};
}

template <class Visit>
void for_each_cpe(CpeSet set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

/// Each row, each column and the mesh have a barrier.
inline constexpr int barrier_count = 2 * mesh_side + 1;

constexpr int barrier_of(Scope scope, int cpe) {
  if (scope == Scope::row) return cpe / mesh_side;
  return mesh_side + (scope == Scope::column ? cpe % mesh_side : mesh_side);
}

/// Something that a CPE did, after computing for a while.
struct Event {
  enum class Kind : std::uint8_t { dma_get, dma_put, rma, wait, barrier, end };

  float compute_cycles = 0;
  Kind kind = Kind::end;
  /// Of a transfer, its bytes; of a wait, where its entries in `awaited` end; of a barrier, its
  /// scope.
  std::int32_t amount = 0;
  /// Of a DMA: how long it holds the memory channel.
  float channel_cycles = 0;
};

/// A transfer that a wait completed, by the event that started it.
struct Awaited {
  std::int32_t event = 0;
  std::int16_t cpe = 0;
  /// Whether its bytes came into the waiting CPE by RMA.
  bool received = false;
};

/// One CPE's part in a launch. It holds no times, and so does not depend on the schedule.
struct Log {
  std::vector<Event> events;
  std::vector<Awaited> awaited;
};

}  // namespace meshla::sunway

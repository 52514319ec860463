// The mistakes that a Core finds, and how it names them.
#include <fmt/format.h>

#include "node_kernels/sunway/emulator/core.hpp"

namespace meshla::sunway {
namespace {

std::string place(Where where) {
  const std::string_view path = where.file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), where.line);
}

std::string describe(const Transfer& transfer) {
  return fmt::format("the {} that CPE {} started at {}", transfer.operation, transfer.starter,
                     place(transfer.where));
}

/// For runs that are `step` apart in an envelope.
bool overlaps(Range envelope, Index run, Index step, Range bytes) {
  const Range common = intersect(envelope, bytes);
  if (common.empty()) return false;
  // The bytes may lie in a gap between two runs.
  const Index into_run = (common.begin - envelope.begin) % step;
  return into_run < run || into_run + common.size() > step;
}

}  // namespace

void Core::fail(Where where, std::string_view what) {
  mistake_ = fmt::format("CPE {} (row {}, column {}) at {}: {}", id_, id_ / mesh_side,
                         id_ % mesh_side, place(where), what);
  state_ = {State::Kind::failed, where};
  expose();
  poison_destinations();
  while (true) group_.fibers.block();
}

std::string Core::describe_state() const {
  constexpr std::array scopes{"row", "column", "mesh"};
  switch (state_.kind) {
    case State::Kind::waiting: {
      const Count& waited = counts_[state_.counter];
      return fmt::format("waiting for counter {} to reach {}, which gets to {} ({})",
                         state_.counter, state_.value, waited.value + waited.pending,
                         place(state_.where));
    }
    case State::Kind::at_barrier:
      return fmt::format("waiting at a {} barrier ({})", scopes[static_cast<int>(state_.scope)],
                         place(state_.where));
    case State::Kind::failed:
      return fmt::format("stopped by a mistake ({})", place(state_.where));
    default:
      return "returned";
  }
}

void Core::check_not_replica(Range bytes, const char* operation, Where where) {
  if (replica_at(bytes) == nullptr) return;
  fail(where,
       fmt::format("a replica is only for the broadcasts of its scope, not for {}", operation));
}

void Core::check_bounds(const Region& region, const char* operation, Where where) {
  const Range bytes = region.envelope();
  const bool inside = region.buffer.begin <= bytes.begin && bytes.end <= region.buffer.end &&
                      bytes.end <= used_ && region.run <= region.step;
  if (region.run >= 0 && region.count >= 0 && (inside || region.empty())) return;
  fail(where,
       fmt::format("{} goes outside its LDM buffer: it covers bytes {} to {}, and the buffer "
                   "{} to {}",
                   operation, bytes.begin, bytes.end, region.buffer.begin,
                   std::min(region.buffer.end, used_)));
}

void Core::check_free(const Region& region, bool writing, const char* operation, Where where) {
  if (intersect(region.envelope(), pending_envelope_).empty()) return;
  for (const Transfer& transfer : pending_) {
    if (!(writing || transfer.incoming) ||
        !overlaps(region.envelope(), region.run, region.step, transfer.bytes))
      continue;
    fail(where, transfer.incoming
                    ? fmt::format("buffer used before its transfer was waited for: {} meets {}",
                                  operation, describe(transfer))
                    : fmt::format("source buffer reused too early: {} changes what {} still reads",
                                  operation, describe(transfer)));
  }
}

Range Core::check_transfer(const Region& region, const char* operation, Where where) {
  check_bounds(region, operation, where);
  if (region.empty()) return {};
  if (region.count > 1 && region.run != region.step) {
    fail(where, fmt::format("{} needs an array that is contiguous in LDM", operation));
  }
  const Range bytes = region.envelope();
  if ((bytes.begin | bytes.end) % 4 != 0) {
    fail(where, fmt::format("{} is misaligned: its LDM offset {} and length {} must be multiples "
                            "of 4 bytes",
                            operation, bytes.begin, bytes.size()));
  }
  return bytes;
}

void Core::check_same_size(Index from, Index to, const char* operation, Where where) {
  if (from == to) return;
  fail(where, fmt::format("{} from {} bytes into {} bytes", operation, from, to));
}

/// Whatever this CPE did in an epoch that the sender had not heard the end of may happen after the
/// message has arrived, even if in this run it came first.
void Core::check_arrival(const Message& message) {
  const Transfer& transfer = message.transfer;
  if (transfer.bytes.end > used_ || transfer.counter < 0 ||
      transfer.counter >= std::ssize(counts_)) {
    fail(transfer.where,
         fmt::format("{} goes outside the LDM buffers and counters made here", describe(transfer)));
  }
  const Range bytes = transfer.bytes;
  if (transfer.replica == nullptr) {
    if (replica_at(bytes) != nullptr)
      check_not_replica(bytes, describe(transfer).c_str(), transfer.where);
  } else if (address(bytes.begin) != transfer.replica) {
    fail(transfer.where,
         fmt::format("{} goes to a replica that is not made here", describe(transfer)));
  }
  const std::int32_t heard = message.clock.epochs[id_];
  if (const Count& raised = counts_[transfer.counter]; raised.epoch > heard) {
    fail(
        raised.where,
        raised.was_reset
            ? fmt::format("counter {} is zeroed after {} may have raised it", transfer.counter,
                          describe(transfer))
            : fmt::format("ambiguous wait: {} may raise counter {} in place of an awaited transfer",
                          describe(transfer), transfer.counter));
  }
  for (auto access = accesses_.rbegin(); access != accesses_.rend() && access->epoch > heard;
       ++access) {
    if (access->end <= bytes.begin || bytes.end <= access->begin) continue;
    if (!access->writing && !transfer.incoming) continue;
    if (!overlaps({access->begin, access->end}, access->run, access->step, bytes)) continue;
    fail(access->where,
         fmt::format("{}: {} may come before or after {}",
                     transfer.incoming ? "buffer used before its transfer was waited for"
                                       : "source buffer reused too early",
                     access->writing ? "a write" : "a read", describe(transfer)));
  }
  if (intersect(transfer.bytes, pending_envelope_).empty()) return;
  for (const Transfer& other : pending_) {
    const bool in_place = other.starter == transfer.starter && other.event == transfer.event &&
                          other.bytes == transfer.bytes;
    if (in_place || !(other.incoming || transfer.incoming)) continue;
    if (intersect(other.bytes, transfer.bytes).empty()) continue;
    fail(transfer.where,
         fmt::format("buffer reused too early: {} meets {}", describe(transfer), describe(other)));
  }
}

void Core::reset(Counter counter, Where where) {
  Count& state = count(counter, where);
  for (const Transfer& transfer : pending_) {
    if (transfer.counter != counter.index) continue;
    fail(where, fmt::format("counter {} is zeroed after {} may have raised it", counter.index,
                            describe(transfer)));
  }
  state = {0, 0, epoch(), true, where};
}

void Core::check_nothing_pending() {
  for (const Message* message : inbox_) pending_.push_back(message->transfer);
  if (pending_.empty()) return;
  const Transfer& first = *std::min_element(pending_.begin(), pending_.end(), [](auto& a, auto& b) {
    return std::pair(a.starter, a.event) < std::pair(b.starter, b.event);
  });
  mistake_ = fmt::format(
      "CPE {} (row {}, column {}) left the kernel with transfers pending: it "
      "never waited for {}",
      id_, id_ / mesh_side, id_ % mesh_side, describe(first));
}

}  // namespace meshla::sunway

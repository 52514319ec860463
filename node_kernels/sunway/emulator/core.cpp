#include "node_kernels/sunway/emulator/core.hpp"

#include <fmt/format.h>
#include <sanitizer/asan_interface.h>

#include <cstring>
#include <utility>

// Weak, and so null unless the program has AddressSanitizer, which the library then need not have.
#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

namespace meshla::sunway {
namespace {

void set_addressable(bool addressable, std::byte* first, Index bytes) {
  auto* const mark = addressable ? __asan_unpoison_memory_region : __asan_poison_memory_region;
  if (mark != nullptr) mark(first, bytes);
}

constexpr Range nothing{std::numeric_limits<Index>::max(), 0};

Range hull(Range a, Range b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

double channel_cycles(const Model& model, bool get, View<std::byte> memory) {
  if (memory.empty()) return 0;
  const Index blocks = memory.contiguous() ? 1 : memory.cols();
  const Index block = memory.contiguous() ? memory.size() : memory.rows();
  if (get) return blocks * model.get_block_cycles(block);
  const auto alignment = static_cast<std::uintptr_t>(model.put_alignment);
  const auto is_aligned = [&](Index j) {
    return reinterpret_cast<std::uintptr_t>(memory.column(j)) % alignment == 0;
  };
  if (blocks == 1 || (is_aligned(0) && is_aligned(1))) {
    return blocks * model.put_block_cycles(block, is_aligned(0));
  }
  Index aligned = 0;
  for (Index j = 0; j < blocks; ++j) aligned += is_aligned(j) ? 1 : 0;
  return aligned * model.put_block_cycles(block, true) +
         (blocks - aligned) * model.put_block_cycles(block, false);
}

}  // namespace

Core::Core(CoreGroup& group, int id, std::byte* ldm) : group_(group), id_(id), ldm_(ldm) {
  set_addressable(false, ldm_, group_.model.ldm_bytes());
}

Core::~Core() { set_addressable(true, ldm_, group_.model.ldm_bytes()); }

void Core::restart() {
  set_addressable(false, ldm_, used_);
  used_ = 0;
  computed_ = 0;
  exposed_ = false;
  pending_.clear();
  pending_envelope_ = nothing;
  counts_.clear();
  replicas_.clear();
  accesses_.clear();
  log_.events.clear();
  log_.awaited.clear();
  state_ = {};
  clock_ = {};
  epoch() = 1;
  for (Message& message : messages_) message.readers.store(0, std::memory_order_relaxed);
  mistake_.clear();
  arrivals_.clear();
  inbox_.clear();
  awaits_mail_ = false;
}

void Core::leave() {
  record(Event::Kind::end);
  state_.kind = State::Kind::returned;
}

Range Core::allocate(double bytes, Where where) {
  const Index begin = round_up(used_, bytes >= 64 ? 64 : 16);
  const Index capacity = group_.model.ldm_bytes();
  if (bytes > capacity - begin) {
    fail(where, fmt::format("LDM overflow: asks for {:.0f} bytes, with {} of {} in use", bytes,
                            used_, capacity));
  }
  used_ = begin + static_cast<Index>(bytes);
  set_addressable(true, ldm_ + begin, used_ - begin);
  return {begin, used_};
}

void Core::replicate(Scope scope, Range buffer) {
  replicas_.push_back({buffer, members(scope, id_), group_.replica_ldms[barrier_of(scope, id_)]});
}

Counter Core::make_counter(Where where) {
  allocate(sizeof(std::int64_t), where);
  counts_.emplace_back();
  return {static_cast<int>(counts_.size()) - 1};
}

std::byte* Core::take(const Region& region, bool writing, Where where) {
  const char* const operation = writing ? "a write" : "a read";
  check_bounds(region, operation, where);
  if (region.empty()) return ldm_;
  if (writing) check_not_replica(region.envelope(), operation, where);
  if (!intersect(region.envelope(), pending_envelope_).empty()) {
    check_free(region, writing, operation, where);
  }
  remember(region.envelope(), region.run, region.step, writing, where);
  if (needs_poison_) poison_destinations();
  return address(region.offset);
}

void Core::dma(bool get, View<std::byte> memory, const Region& local, Counter done, Where where) {
  const char* const operation = get ? "dma_get" : "dma_put";
  const Range bytes = check_transfer(local, operation, where);
  check_same_size(get ? memory.size() : bytes.size(), get ? bytes.size() : memory.size(), operation,
                  where);
  const auto address = reinterpret_cast<std::intptr_t>(memory.data());
  const Index stride = memory.cols() > 1 ? memory.ld() : 0;
  if (!memory.empty() && (address | memory.rows() | stride) % 4 != 0) {
    fail(where, fmt::format("{} is misaligned in main memory: the address, the block and the "
                            "stride must be multiples of 4 bytes",
                            operation));
  }
  check_free(local, get, operation, where);
  if (get) check_not_replica(bytes, operation, where);
  const std::int32_t event = record(get ? Event::Kind::dma_get : Event::Kind::dma_put, bytes.size(),
                                    channel_cycles(group_.model, get, memory));
  expect({bytes, get, false, done.index, id_, event, operation, where, memory});
  poison_destinations();
}

void Core::send(const char* operation, CpeSet to_whom, const Region& from, const Region& to,
                Counter here, Counter there, Where where) {
  const Range source = check_transfer(from, operation, where);
  const Range target = check_transfer(to, operation, where);
  check_same_size(source.size(), target.size(), operation, where);
  check_free(from, false, operation, where);
  const std::int32_t event = record(Event::Kind::rma, source.size());
  expect({source, false, false, here.index, id_, event, operation, where});
  Transfer arrival{target, true, false, there.index, id_, event, operation, where};
  const std::byte* payload = address(source.begin);
  if (const Replica* replica = replica_at(target);
      replica != nullptr && replica->scope == to_whom) {
    arrival.replica = replica->ldm + target.begin;
    std::memmove(arrival.replica, std::exchange(payload, nullptr), target.size());
  }
  Message& message = compose(arrival, payload, std::popcount(to_whom));
  for_each_cpe(to_whom, [&](int cpe) { group_.cores[cpe]->post(message); });
}

void Core::fetch(int peer, const Region& from, const Region& to, Counter here, Counter there,
                 Where where) {
  const char* const operation = "rma_get";
  const Range source = check_transfer(from, operation, where);
  const Range target = check_transfer(to, operation, where);
  check_same_size(source.size(), target.size(), operation, where);
  check_free(to, true, operation, where);
  check_not_replica(target, operation, where);
  const std::int32_t event = record(Event::Kind::rma, source.size());
  // If the peer is still writing the source, it finds that out from the second message.
  Core& other = *group_.cores[peer];
  // The peer may not have made its buffer yet. That is a race for the emulator to name.
  set_addressable(true, other.ldm_ + source.begin, source.size());
  expect(compose({target, true, false, here.index, id_, event, operation, where},
                 other.ldm_ + source.begin, 1)
             .transfer);
  other.post(
      compose({source, false, false, there.index, id_, event, operation, where}, nullptr, 1));
  poison_destinations();
}

void Core::wait(Counter counter, Index value, Where where) {
  Count& state = count(counter, where);
  if (value <= state.value) return;
  state_ = {State::Kind::waiting, where, {}, counter.index, value};
  for (read_inbox(); state.value + state.pending < value; read_inbox()) await_mail();
  if (state.value + state.pending > value) {
    fail(where, fmt::format("ambiguous wait: counter {} is awaited at {}, but transfers that are "
                            "under way can raise it further, so any of them may be the late one",
                            counter.index, value));
  }
  state_.kind = State::Kind::running;
  state = {value, 0, epoch(), false, where};

  pending_envelope_ = nothing;
  std::erase_if(pending_, [&](const Transfer& transfer) {
    if (transfer.counter == counter.index) {
      complete(transfer);
    } else {
      pending_envelope_ = hull(pending_envelope_, transfer.bytes);
    }
    return transfer.counter == counter.index;
  });
  record(Event::Kind::wait, std::ssize(log_.awaited));
  if (needs_poison_) poison_destinations();
}

void Core::barrier(Scope scope, Where where) {
  record(Event::Kind::barrier, static_cast<Index>(scope));
  Barrier& barrier = group_.barriers[barrier_of(scope, id_)];
  const CpeSet all = members(scope, id_);
  const Index round = barrier.round.load(std::memory_order_acquire);
  bool last = false;
  {
    const std::lock_guard lock(barrier.lock);
    barrier.clocks[round % 2].merge(clock_);
    last = ++barrier.arrived == std::popcount(all);
    if (last) barrier.arrived = 0;
  }
  ++epoch();
  if (last) {
    barrier.round.store(round + 1, std::memory_order_release);
    for_each_cpe(all & ~only(id_), [&](int cpe) { group_.fibers.wake(mirrored(cpe)); });
  }
  state_ = {State::Kind::at_barrier, where, scope};
  group_.fibers.block_until([&] { return barrier.round.load(std::memory_order_acquire) != round; });
  state_.kind = State::Kind::running;
  clock_.merge(barrier.clocks[round % 2]);
  read_inbox();
  if (scope == Scope::mesh) accesses_.clear();
}

std::int32_t Core::record(Event::Kind kind, Index amount, double channel_cycles) {
  log_.events.push_back({static_cast<float>(std::exchange(computed_, 0)), kind,
                         static_cast<std::int32_t>(amount), static_cast<float>(channel_cycles)});
  return static_cast<std::int32_t>(log_.events.size()) - 1;
}

void Core::expect(const Transfer& transfer) {
  ++count({transfer.counter}, transfer.where).pending;
  pending_.push_back(transfer);
  pending_envelope_ = hull(pending_envelope_, transfer.bytes);
  needs_poison_ = needs_poison_ || (transfer.incoming && transfer.replica == nullptr);
}

Message& Core::compose(const Transfer& transfer, const std::byte* payload, int readers) {
  const auto unused = std::find_if(messages_.begin(), messages_.end(), [](const Message& m) {
    return m.readers.load(std::memory_order_acquire) == 0;
  });
  Message& message = unused != messages_.end() ? *unused : messages_.emplace_back();
  message.transfer = transfer;
  message.transfer.message = &message;
  if (payload != nullptr) message.payload.assign(payload, payload + transfer.bytes.size());
  message.clock = clock_;
  message.readers.store(readers, std::memory_order_relaxed);
  ++epoch();
  return message;
}

void Core::post(Message& message) {
  bool awaited = false;
  {
    const std::lock_guard lock(inbox_lock_);
    inbox_.push_back(&message);
    has_mail_.store(true, std::memory_order_release);
    awaited = std::exchange(awaits_mail_, false);
  }
  if (awaited) group_.fibers.wake(mirrored(id_));
}

void Core::await_mail() {
  {
    const std::lock_guard lock(inbox_lock_);
    if (!inbox_.empty()) return;
    awaits_mail_ = true;
  }
  group_.fibers.block();
}

/// Only waits and barriers look, since by then a CPE has made the buffers that a message names.
void Core::read_inbox() {
  if (!has_mail_.load(std::memory_order_acquire)) return;
  {
    const std::lock_guard lock(inbox_lock_);
    arrivals_.swap(inbox_);
    has_mail_.store(false, std::memory_order_relaxed);
  }
  for (const Message* message : arrivals_) {
    check_arrival(*message);
    expect(message->transfer);
  }
  arrivals_.clear();
}

/// All bits set are a NaN in either precision.
void Core::poison_destinations() {
  if (!exposed_) return;
  for (auto last = pending_.rbegin(); last != pending_.rend() && !last->poisoned; ++last) {
    last->poisoned = true;
    if (last->incoming && last->replica == nullptr)
      std::memset(ldm_ + last->bytes.begin, 0xff, last->bytes.size());
  }
  needs_poison_ = false;
}

/// The parts of one array often land together, and are then one access.
void Core::remember_transfer(const Transfer& transfer) {
  Range bytes = transfer.bytes;
  while (!accesses_.empty()) {
    const Access& last = accesses_.back();
    const bool alike = last.epoch == epoch() && last.writing == transfer.incoming &&
                       last.run == last.step && last.where.line == transfer.where.line;
    if (!alike || (last.end != bytes.begin && last.begin != bytes.end)) break;
    bytes = hull(bytes, {last.begin, last.end});
    accesses_.pop_back();
  }
  remember(bytes, bytes.size(), bytes.size(), transfer.incoming, transfer.where);
}

void Core::complete(const Transfer& transfer) {
  const Index size = transfer.bytes.size();
  if (Message* const message = transfer.message; message != nullptr) {
    if (transfer.incoming && transfer.replica == nullptr)
      std::copy_n(message->payload.data(), size, ldm_ + transfer.bytes.begin);
    // Whoever has heard of the sender's epoch has heard all that the sender had.
    const int sender = transfer.starter;
    if (clock_.epochs[sender] < message->clock.epochs[sender]) clock_.merge(message->clock);
    message->readers.fetch_sub(1, std::memory_order_release);
  }
  const View<std::byte>& memory = transfer.memory;
  for (Index j = 0; j < memory.cols() && size > 0; ++j) {
    // Blocks are too short for the host to see a stream in them.
    for (Index line = 0; j + 1 < memory.cols() && line < std::min<Index>(memory.rows(), 2048);
         line += 64) {
      __builtin_prefetch(memory.column(j + 1) + line);
    }
    std::byte* const block = address(transfer.bytes.begin) + j * memory.rows();
    std::memcpy(transfer.incoming ? block : memory.column(j),
                transfer.incoming ? memory.column(j) : block, memory.rows());
  }
  remember_transfer(transfer);
  log_.awaited.push_back({transfer.event, static_cast<std::int16_t>(transfer.starter),
                          transfer.incoming && transfer.message != nullptr});
}

}  // namespace meshla::sunway

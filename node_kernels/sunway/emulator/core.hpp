#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "meshla/backend.hpp"
#include "meshla/sunway/model.hpp"
#include "node_kernels/common/fibers.hpp"
#include "node_kernels/sunway/emulator/log.hpp"

// The state behind Cpe. Only its own fiber writes a scratchpad: RMA posts a message with a copy of
// the data, which lands when the receiver waits for it. So results cannot depend on the schedule,
// and vector clocks see to it that errors do not either. A replica is the exception: its sender
// writes it at once, and the clocks prove that no CPE could tell.
namespace meshla::sunway {

/// The fiber of a CPE, or the CPE of a fiber. Neighbouring fibers share a worker, and most messages
/// run down the mesh columns.
constexpr int mirrored(int id) { return id % mesh_side * mesh_side + id / mesh_side; }

/// For each CPE, the last of its epochs that is known to be over. A send or a barrier ends one.
struct Clock {
  std::array<std::int32_t, mesh_size> epochs{};

  void merge(const Clock& other) {
#pragma omp simd
    for (int i = 0; i < mesh_size; ++i) {
      epochs[i] = epochs[i] < other.epochs[i] ? other.epochs[i] : epochs[i];
    }
  }
};

/// For sections of a few instructions.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

struct Message;

/// One end of a transfer that has not been waited for.
struct Transfer {
  Range bytes;
  /// Whether it writes these bytes of the scratchpad, or reads them.
  bool incoming = false;
  bool poisoned = false;
  int counter = 0;
  int starter = 0;
  std::int32_t event = 0;
  const char* operation = "";
  Where where;
  /// The other end: main memory, or a message.
  View<std::byte> memory{};
  Message* message = nullptr;
  /// Unless null, the data is in place already, here.
  std::byte* replica = nullptr;
};

struct Message {
  Transfer transfer;
  std::vector<std::byte> payload;
  Clock clock;
  /// The receivers that have yet to wait for it. At zero its sender uses it again.
  alignas(64) std::atomic<int> readers{0};
};

struct alignas(64) Barrier {
  SpinLock lock;
  int arrived = 0;
  std::atomic<Index> round{0};
  /// For even and odd rounds, since one CPE may enter the next before another has left.
  std::array<Clock, 2> clocks{};
};

/// What the CPEs of a mesh share.
struct CoreGroup {
  Model model;
  Fibers fibers;
  /// A one-thread host queue for each worker, whose SIMD kernels do the arithmetic of tiles.
  std::vector<std::shared_ptr<Backend>> arithmetic{};
  std::vector<std::unique_ptr<Core>> cores{};
  std::array<Barrier, barrier_count> barriers{};
  /// For the scope of each barrier, one more scratchpad, in which its replicas live.
  std::array<std::byte*, barrier_count> replica_ldms{};
};

class alignas(64) Core {
 public:
  Core(CoreGroup& group, int id, std::byte* ldm);
  ~Core();

  /// Before a launch, whatever became of the last.
  void restart();
  /// When the kernel has returned on this CPE.
  void leave();
  /// When it has returned on all. Notes a mistake if a transfer is still pending.
  void check_nothing_pending();

  Range allocate(double bytes, Where where);
  void replicate(Scope scope, Range buffer);
  Counter make_counter(Where where);
  /// The kernel takes a view that it may keep. Until then, nothing can see a pending destination.
  void expose() { exposed_ = true; }
  std::byte* take(const Region& region, bool writing, Where where);
  void dma(bool get, View<std::byte> memory, const Region& local, Counter done, Where where);
  void send(const char* operation, CpeSet to_whom, const Region& from, const Region& to,
            Counter here, Counter there, Where where);
  void fetch(int peer, const Region& from, const Region& to, Counter here, Counter there,
             Where where);
  void wait(Counter counter, Index value, Where where);
  void reset(Counter counter, Where where);
  void barrier(Scope scope, Where where);
  void charge(double cycles) { computed_ += cycles; }

  struct Count {
    Index value = 0;
    /// Transfers that will raise it, and have not been waited for.
    Index pending = 0;
    /// The last wait or reset.
    std::int32_t epoch = 0;
    bool was_reset = false;
    Where where;
  };
  Count& count(Counter counter, Where where) {
    if (counter.index < 0 || counter.index >= std::ssize(counts_)) {
      fail(where, "uses a counter that it has not made");
    }
    return counts_[counter.index];
  }

  /// Stops this CPE for good, with its stack intact: the place for a debugger's breakpoint. The
  /// others go on until they need it, so that the report can say what each waits for.
  [[noreturn, gnu::cold]] void fail(Where where, std::string_view what);

  CoreGroup& group() const { return group_; }
  const Log& log() const { return log_; }
  Index ldm_used() const { return used_; }
  const std::string& mistake() const { return mistake_; }
  bool waits_for_transfers() const { return state_.kind == State::Kind::waiting; }
  /// Such as "at a row barrier (kernel.cpp:12)".
  std::string describe_state() const;

 private:
  /// Small, since each arriving message is held against many.
  struct Access {
    std::int32_t begin;
    std::int32_t end;
    std::int32_t run;
    std::int32_t step;
    std::int32_t epoch;
    bool writing;
    Where where;
  };

  struct Replica {
    Range bytes;
    CpeSet scope;
    std::byte* ldm;
  };

  struct State {
    enum class Kind { running, waiting, at_barrier, returned, failed };
    Kind kind = Kind::running;
    Where where{};
    Scope scope{};
    int counter = 0;
    Index value = 0;
  };

  /// The one that has any of these bytes, or null.
  const Replica* replica_at(Range bytes) const {
    for (const Replica& replica : replicas_) {
      if (bytes.begin < replica.bytes.end && replica.bytes.begin < bytes.end) return &replica;
    }
    return nullptr;
  }
  std::byte* address(Index offset) const {
    const Replica* const replica = replica_at({offset, offset + 1});
    return (replica != nullptr ? replica->ldm : ldm_) + offset;
  }

  void check_not_replica(Range bytes, const char* operation, Where where);
  void check_bounds(const Region& region, const char* operation, Where where);
  void check_free(const Region& region, bool writing, const char* operation, Where where);
  Range check_transfer(const Region& region, const char* operation, Where where);
  void check_arrival(const Message& message);
  void check_same_size(Index from, Index to, const char* operation, Where where);

  std::int32_t record(Event::Kind kind, Index amount = 0, double channel_cycles = 0);
  void remember(Range envelope, Index run, Index step, bool writing, Where where) {
    const auto narrow = [](Index bytes) { return static_cast<std::int32_t>(bytes); };
    accesses_.push_back({narrow(envelope.begin), narrow(envelope.end), narrow(run), narrow(step),
                         epoch(), writing, where});
  }
  void expect(const Transfer& transfer);
  Message& compose(const Transfer& transfer, const std::byte* payload, int readers);
  void post(Message& message);
  void read_inbox();
  void await_mail();
  void poison_destinations();
  void remember_transfer(const Transfer& transfer);
  void complete(const Transfer& transfer);
  std::int32_t& epoch() { return clock_.epochs[id_]; }

  CoreGroup& group_;
  int id_;
  std::byte* ldm_;
  Index used_ = 0;
  double computed_ = 0;
  bool exposed_ = false;
  bool needs_poison_ = false;
  std::vector<Transfer> pending_;
  /// Covers the bytes of all of `pending_`.
  Range pending_envelope_;
  std::vector<Count> counts_;
  std::vector<Replica> replicas_;
  /// Since the last mesh barrier, before which nothing can race with what is yet to be sent.
  std::vector<Access> accesses_;
  Log log_;
  State state_;
  std::vector<Message*> arrivals_;
  Clock clock_;
  std::deque<Message> messages_;
  std::string mistake_;

  alignas(64) SpinLock inbox_lock_;
  std::atomic<bool> has_mail_{false};
  bool awaits_mail_ = false;
  std::vector<Message*> inbox_;
};

}  // namespace meshla::sunway

#include "node_kernels/common/fibers.hpp"

#include <omp.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <condition_variable>
#include <mutex>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "src/fail.hpp"

// Weak, and so null unless the program has AddressSanitizer, which must be told of each switch.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __asan_unpoison_memory_region

namespace meshla {
namespace {

// Boost's fiber class switches stacks where the sanitizer cannot be told, so this is one level
// down.
namespace fcontext = boost::context::detail;

/// A suspended fiber or worker.
struct Context {
  fcontext::fcontext_t registers = nullptr;
  const void* stack = nullptr;
  std::size_t stack_bytes = 0;
};

void arrive(fcontext::transfer_t transfer, Context& from, void* fake_stack) {
  from.registers = transfer.fctx;
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, &from.stack, &from.stack_bytes);
  }
}

/// Returns when `other` switches back.
void switch_to(Context& other, void* argument = nullptr, bool for_good = false) {
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(for_good ? nullptr : &fake_stack, other.stack,
                                   other.stack_bytes);
  }
  const fcontext::transfer_t transfer = fcontext::jump_fcontext(other.registers, argument);
  arrive(transfer, other, fake_stack);
}

/// Unwinds a fiber whose run has failed.
struct Cancelled {};

struct alignas(64) Fiber {
  Context context;
  bool ended = false;
};

struct alignas(64) ReadyBits {
  std::atomic<std::uint64_t> bits{0};
};

struct alignas(64) Worker {
  /// A bit for each of its fibers that is due a turn.
  std::vector<ReadyBits> ready;
  std::atomic<bool> asleep{false};
  std::condition_variable alarm;
  alignas(64) Context context;
  std::minstd_rand random;
  std::vector<int> turns;

  bool has_work() const {
    return std::any_of(ready.begin(), ready.end(), [](auto& word) { return word.bits != 0; });
  }
};

struct Running {
  int fiber = -1;
  int worker = -1;
};
thread_local Running running;

}  // namespace

class Fibers::Scheduler {
 public:
  explicit Scheduler(const Options& options)
      : options_(options),
        page_(sysconf(_SC_PAGESIZE)),
        slot_((options.stack_bytes / page_ + 3) * page_),
        fibers_(options.capacity),
        workers_(std::clamp(options.workers, 1, options.capacity)) {
    void* const stacks = mmap(nullptr, slot_ * fibers_.size(), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stacks == MAP_FAILED) {
      fail(Error::Kind::resource, "cannot allocate the stacks of {} fibers", options.capacity);
    }
    stacks_ = static_cast<std::byte*>(stacks);
    for (std::size_t i = 0; i < fibers_.size(); ++i) {
      mprotect(stacks_ + i * slot_, page_, PROT_NONE);
    }
    for (std::size_t w = 0; w < workers_.size(); ++w) {
      workers_[w].ready = std::vector<ReadyBits>(fibers_.size() / 64 + 1);
      workers_[w].random.seed(options.shuffle * workers_.size() + w);
    }
  }

  ~Scheduler() { munmap(stacks_, slot_ * fibers_.size()); }

  void run(int count, const std::function<void(int)>& body,
           const std::function<void()>& on_deadlock) {
    require(count <= options_.capacity, "{} fibers are more than the {} that have stacks", count,
            options_.capacity);
    if (count <= 0) return;
    body_ = &body;
    on_deadlock_ = &on_deadlock;
    cancelled_ = false;
    idle_ = 0;
    const int wanted = std::min(count, static_cast<int>(workers_.size()));
    if (wanted == 1) {
      deal(count, 1);
      work(0);
    } else {
#pragma omp parallel num_threads(wanted)
      {
#pragma omp single
        deal(count, omp_get_num_threads());
        work(omp_get_thread_num());
      }
    }
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void block() {
    if (!cancelled_) switch_to(workers_[running.worker].context);
    if (cancelled_) throw Cancelled{};
  }

  void wake(int fiber) {
    Worker& worker = make_ready(fiber);
    if (!worker.asleep) return;
    const std::lock_guard lock(mutex_);
    worker.alarm.notify_one();
  }

 private:
  void deal(int count, int workers) {
    count_ = count;
    active_ = workers;
    share_ = (count + workers - 1) / workers;
    for (Worker& worker : std::span(workers_).first(workers)) {
      for (ReadyBits& word : worker.ready) word.bits.store(0, std::memory_order_relaxed);
    }
    for (int i = 0; i < count; ++i) {
      // Staggered, or the tops of all stacks would compete for one set of the cache.
      std::byte* const bottom = stacks_ + i * slot_ + page_;
      const std::size_t bytes = slot_ - page_ - static_cast<std::size_t>(i) * 320 % page_;
      if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(bottom, bytes);
      fibers_[i] = {{fcontext::make_fcontext(bottom + bytes, bytes, enter), bottom, bytes}, false};
      make_ready(i);
    }
  }

  Worker& make_ready(int fiber) {
    Worker& worker = workers_[fiber / share_];
    worker.ready[fiber / 64].bits |= std::uint64_t{1} << (fiber % 64);
    return worker;
  }

  static void enter(fcontext::transfer_t transfer) {
    Scheduler& self = *static_cast<Scheduler*>(transfer.data);
    Context& worker = self.workers_[running.worker].context;
    arrive(transfer, worker, nullptr);
    try {
      if (!self.cancelled_) (*self.body_)(running.fiber);
    } catch (...) {
      const std::lock_guard lock(self.mutex_);
      self.cancel(std::current_exception());
    }
    self.fibers_[running.fiber].ended = true;
    switch_to(worker, nullptr, true);
  }

  void work(int index) {
    Worker& worker = workers_[index];
    const Running outer = running;
    int left = std::clamp(count_ - index * share_, 0, share_);
    while (left > 0) {
      collect_turns(worker);
      if (worker.turns.empty()) wait_for_work(worker);
      for (const int fiber : worker.turns) {
        if (fibers_[fiber].ended) continue;
        running = {fiber, index};
        switch_to(fibers_[fiber].context, this);
        if (fibers_[fiber].ended) --left;
      }
    }
    running = outer;
    const std::lock_guard lock(mutex_);
    go_idle();
  }

  void collect_turns(Worker& worker) const {
    worker.turns.clear();
    for (int word = 0; word * 64 < count_; ++word) {
      if (worker.ready[word].bits == 0) continue;
      for (std::uint64_t bits = worker.ready[word].bits.exchange(0); bits != 0; bits &= bits - 1) {
        worker.turns.push_back(word * 64 + std::countr_zero(bits));
      }
    }
    if (options_.shuffle != 0)
      std::shuffle(worker.turns.begin(), worker.turns.end(), worker.random);
  }

  void wait_for_work(Worker& worker) {
    // Another worker usually answers sooner than this one could fall asleep.
    for (int spin = 0; active_ > 1 && spin < 200; ++spin) {
      if (worker.has_work()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    worker.asleep = true;
    go_idle();
    worker.alarm.wait(lock, [&] { return worker.has_work(); });
    worker.asleep = false;
    --idle_;
  }

  /// The last worker to fall asleep or to finish looks for a deadlock. Needs the mutex.
  void go_idle() {
    if (++idle_ < active_) return;
    bool blocked = false;
    for (const Worker& worker : workers_) {
      if (worker.asleep && worker.has_work()) return;
      blocked = blocked || worker.asleep;
    }
    if (!blocked) return;
    try {
      (*on_deadlock_)();
      fail(Error::Kind::input, "deadlock: every fiber is blocked");
    } catch (...) {
      cancel(std::current_exception());
    }
  }

  /// Keeps the first failure. Needs the mutex.
  void cancel(const std::exception_ptr& failure) {
    if (cancelled_.exchange(true)) return;
    failure_ = failure;
    for (int fiber = 0; fiber < count_; ++fiber) make_ready(fiber).alarm.notify_one();
  }

  Options options_;
  std::size_t page_;
  std::size_t slot_;  ///< A guard page and a stack.
  std::byte* stacks_ = nullptr;
  std::vector<Fiber> fibers_;
  std::vector<Worker> workers_;

  const std::function<void(int)>* body_ = nullptr;
  const std::function<void()>* on_deadlock_ = nullptr;
  int count_ = 0;
  int active_ = 0;
  int share_ = 1;
  std::atomic<bool> cancelled_{false};

  std::mutex mutex_;
  int idle_ = 0;
  std::exception_ptr failure_;
};

Fibers::Fibers(const Options& options) {
  require(options.capacity > 0, "there must be room for at least one fiber");
  scheduler_ = std::make_unique<Scheduler>(options);
}

Fibers::~Fibers() = default;

void Fibers::run(int count, const std::function<void(int)>& body,
                 const std::function<void()>& on_deadlock) {
  scheduler_->run(count, body, on_deadlock);
}

int Fibers::current() { return running.fiber; }
int Fibers::current_worker() { return running.worker; }

void Fibers::yield() {
  scheduler_->wake(current());
  scheduler_->block();
}

void Fibers::block() { scheduler_->block(); }
void Fibers::wake(int fiber) { scheduler_->wake(fiber); }

}  // namespace meshla

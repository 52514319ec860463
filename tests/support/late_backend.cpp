#include "tests/support/late_backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <map>
#include <new>
#include <stdexcept>

#include "meshla/sparse_kernels.hpp"
#include "node_kernels/host/host_backend.hpp"

namespace meshla::test {
namespace {

/// Hands out addresses that cannot be touched, each standing for a block of real memory.
class HiddenMemory {
 public:
  std::byte* hide(Memory real, std::size_t bytes) {
    // All ones are a NaN, and no valid index. Filling all of a large workspace would take too long.
    std::fill_n(real.get(), std::min<std::size_t>(bytes, 1 << 20), std::byte{0xff});
    void* address = mmap(nullptr, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    blocks_.emplace(static_cast<std::byte*>(address), Block{std::move(real), bytes});
    return static_cast<std::byte*>(address);
  }

  /// Returns the real memory, which queued work may still need.
  Memory release(std::byte* address) {
    Block block = std::move(blocks_.extract(address).mapped());
    munmap(address, block.bytes + 1);
    return std::move(block.real);
  }

  bool hides(const void* address) const {
    const auto* first = static_cast<const std::byte*>(address);
    const auto found = blocks_.lower_bound(first);
    return found != blocks_.end() && first <= found->first + found->second.bytes;
  }

  template <class T>
  T* reveal(T* address, Index count) const {
    const auto* first = reinterpret_cast<const std::byte*>(address);
    const auto found = blocks_.lower_bound(first);
    if (found == blocks_.end() || first + count * sizeof(T) > found->first + found->second.bytes) {
      throw std::logic_error("an operand is not within one block of backend memory");
    }
    return reinterpret_cast<T*>(found->second.real.get() + (first - found->first));
  }

  // An argument of a kernel as the host backend needs it, in a form that can be kept for later.
  template <class T>
  View<T> translate(View<T> a) const {
    if (a.empty()) return a;
    return {reveal(a.data(), (a.cols() - 1) * a.ld() + a.rows()), a.rows(), a.cols(), a.ld()};
  }
  template <class T>
  T* translate(T* address) const {
    return address == nullptr ? nullptr : reveal(address, 0);
  }
  Pivots translate(Pivots p) const { return {translate(p.rows), p.count, p.origin}; }
  Breakdown translate(Breakdown b) const { return {translate(b.column), b.origin}; }
  std::vector<Run> translate(std::span<const Run> runs) const { return {runs.begin(), runs.end()}; }
  template <class T>
  std::vector<T> translate(PerSample<T> factors) const {
    return {factors.begin(), factors.end()};
  }
  template <class T>
  Probe<T> translate(Probe<T> p) const {
    return {translate(p.with), translate(p.sums)};
  }
  template <class T>
  T translate(T value) const {
    return value;
  }

 private:
  struct Block {
    Memory real;
    std::size_t bytes;
  };
  std::map<const std::byte*, Block, std::greater<>> blocks_;
};

/// Work that is put off until it is asked for.
class Backlog {
 public:
  void push(std::function<void()> work) { pending_.push_back(std::move(work)); }
  bool empty() const { return pending_.empty(); }
  std::size_t pushed() const { return started_ + pending_.size(); }

  void run_first(std::size_t count) {
    while (started_ < count) {
      const std::function<void()> work = std::move(pending_.front());
      pending_.pop_front();
      ++started_;
      work();
    }
  }

 private:
  std::deque<std::function<void()>> pending_;
  std::size_t started_ = 0;
};

/// Puts off calls to the host's kernels.
template <class Host>
struct Deferring {
  Host& host;
  const HiddenMemory& memory;
  Backlog& backlog;

  template <class Kernel, class... Arguments>
  void defer(Kernel kernel, const Arguments&... arguments) {
    backlog.push(
        [this, kernel, ... kept = memory.translate(arguments)] { (host.*kernel)(kept...); });
  }
};

template <Scalar T>
class LateKernels final : public Kernels<T>, Deferring<Kernels<T>> {
 public:
  LateKernels(Queue& queue, const HiddenMemory& hidden, Backlog& work)
      : Deferring<Host>{queue.kernels<T>(), hidden, work} {}

  void fill(T value, View<T> a, const Mask& mask) override { defer(&Host::fill, value, a, mask); }
  void copy(Op op, View<const T> from, View<T> to, const Mask& mask) override {
    defer(&Host::copy, op, from, to, mask);
  }
  void convert(View<const OtherPrecision<T>> from, View<T> to) override {
    defer(&Host::convert, from, to);
  }
  void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                 View<T> to) override {
    defer(&Host::copy_runs, from, rows, cols, to);
  }
  Index transposition_workspace(Index rows, Index cols, Index ld) const override {
    return this->host.transposition_workspace(rows, cols, ld);
  }
  void transpose_in_place(Op op, View<T> a, std::byte* workspace) override {
    defer(&Host::transpose_in_place, op, a, workspace);
  }
  void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) override {
    defer(&Host::add, alpha, x, beta, y, mask);
  }
  void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) override {
    defer(&Host::map, f, from, to, mask);
  }
  void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) override {
    defer(&Host::scale, row_factors, col_factors, a);
  }
  void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                  Real<T>* norms) override {
    defer(&Host::line_norms, norm, lines, a, mask, norms);
  }
  void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
            const Mask& mask) override {
    defer(&Host::gemm, alpha, op_a, a, op_b, b, beta, c, mask);
  }
  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    defer(&Host::trsm, side, triangle, a, b);
  }
  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    defer(&Host::trmm, side, triangle, a, b);
  }
  void swap_rows(Pivots pivots, Direction direction, View<T> a) override {
    defer(&Host::swap_rows, pivots, direction, a);
  }
  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) override {
    defer(&Host::lu, pivoting, a, pivots, breakdown);
  }
  void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) override {
    defer(&Host::cholesky, uplo, a, breakdown);
  }
  void qr(View<T> v, View<T> r, View<T> t) override { defer(&Host::qr, v, r, t); }

 private:
  using Host = Kernels<T>;
  using Deferring<Host>::defer;
};

template <Scalar T>
class LateBlock final : public SparseBlock<T> {
 public:
  LateBlock(std::shared_ptr<SparseBlock<T>> host, const HiddenMemory& memory, Backlog& backlog)
      : host_(std::move(host)), memory_(memory), backlog_(backlog) {}

  void set_values(const Pattern& pattern, std::span<const T> values) override {
    backlog_.push([host = host_, cols = pattern.cols,
                   starts = std::vector(pattern.starts.begin(), pattern.starts.end()),
                   columns = std::vector(pattern.columns.begin(), pattern.columns.end()),
                   kept = std::vector(values.begin(), values.end())] {
      host->set_values({cols, starts, columns}, kept);
    });
  }
  void multiply(T alpha, const T* x, T beta, T* y, Probe<T> probe) override {
    backlog_.push([=, host = host_, x = memory_.translate(x), y = memory_.translate(y),
                   probe = memory_.translate(probe)] { host->multiply(alpha, x, beta, y, probe); });
  }
  Index bytes() const override { return host_->bytes(); }

 private:
  /// Shared with the queued work, which may outlive this.
  std::shared_ptr<SparseBlock<T>> host_;
  const HiddenMemory& memory_;
  Backlog& backlog_;
};

template <Scalar T>
class LateSparseKernels final : public SparseKernels<T>, Deferring<SparseKernels<T>> {
 public:
  LateSparseKernels(Queue& queue, const HiddenMemory& hidden, Backlog& work)
      : Base{queue.sparse_kernels<T>(), hidden, work} {}

  std::unique_ptr<SparseBlock<T>> analyse(const Pattern& pattern, Index samples) override {
    return std::make_unique<LateBlock<T>>(host.analyse(pattern, samples), memory, backlog);
  }
  void gather(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override {
    defer(&Host::gather, shape, indices, from, to);
  }
  void scatter_add(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override {
    defer(&Host::scatter_add, shape, indices, from, to);
  }
  void sweep(VectorShape shape, std::span<const Update<T>> updates, std::span<const Dot<T>> dots,
             T* sums) override {
    const auto real = [&](auto* vector) { return memory.translate(vector); };
    const auto factors = std::make_shared<std::deque<std::vector<T>>>();
    const auto keep = [&](PerSample<T> given) {
      return PerSample<T>(factors->emplace_back(memory.translate(given)));
    };
    std::vector<Update<T>> kept_updates(updates.begin(), updates.end());
    std::vector<Dot<T>> kept_dots(dots.begin(), dots.end());
    for (Update<T>& u : kept_updates) {
      u = {keep(u.alpha), real(u.x), keep(u.beta), real(u.y), real(u.weights)};
    }
    for (Dot<T>& d : kept_dots) d = {real(d.x), real(d.y), real(d.weights)};
    backlog.push([this, shape, factors, kept_updates, kept_dots, sums = real(sums)] {
      host.sweep(shape, kept_updates, kept_dots, sums);
    });
  }
  void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
               PerSample<T> beta, T* y) override {
    defer(&Host::combine, shape, alpha, a, x, beta, y);
  }
  void inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                      PerSample<T> beta, T* y) override {
    defer(&Host::inner_products, shape, alpha, a, x, beta, y);
  }

 private:
  using Host = SparseKernels<T>;
  using Base = Deferring<Host>;
  using Base::backlog;
  using Base::defer;
  using Base::host;
  using Base::memory;
};

class LateQueue final : public Queue {
 public:
  LateQueue(Queue& host, const HiddenMemory& memory) : host_(host), memory_(memory) {}

  bool idle() const { return backlog_.empty(); }

  void wait_for(Queue& other) override {
    Backlog& awaited = dynamic_cast<LateQueue&>(other).backlog_;
    backlog_.push([&awaited, count = awaited.pushed()] { awaited.run_first(count); });
  }

  void finish() override { backlog_.run_first(backlog_.pushed()); }

 private:
  AllKernels all_kernels() override {
    return {&single_, &double_, &complex_single_, &complex_double_};
  }
  AllSparseKernels all_sparse_kernels() override {
    return {&sparse_single_, &sparse_double_, &sparse_complex_single_, &sparse_complex_double_};
  }

  void upload_bytes(View<const std::byte> from, View<std::byte> to) override {
    std::vector<std::byte> kept(static_cast<std::size_t>(from.size()));
    host_.download(from, View(kept.data(), from.rows(), from.cols()));
    backlog_.push([this, kept = std::move(kept), real = memory_.translate(to)] {
      host_.upload({kept.data(), real.rows(), real.cols()}, real);
    });
  }

  void download_bytes(View<const std::byte> from, View<std::byte> to) override {
    finish();
    host_.download(memory_.translate(from), to);
  }

  Queue& host_;
  const HiddenMemory& memory_;
  Backlog backlog_;
  LateKernels<float> single_{host_, memory_, backlog_};
  LateKernels<double> double_{host_, memory_, backlog_};
  LateKernels<std::complex<float>> complex_single_{host_, memory_, backlog_};
  LateKernels<std::complex<double>> complex_double_{host_, memory_, backlog_};
  LateSparseKernels<float> sparse_single_{host_, memory_, backlog_};
  LateSparseKernels<double> sparse_double_{host_, memory_, backlog_};
  LateSparseKernels<std::complex<float>> sparse_complex_single_{host_, memory_, backlog_};
  LateSparseKernels<std::complex<double>> sparse_complex_double_{host_, memory_, backlog_};
};

class LateBackend final : public Backend {
 public:
  explicit LateBackend(bool as_cuda) : as_cuda_(as_cuda) {}

  const HiddenMemory& memory() const { return memory_; }

  std::string name() const override { return "late"; }
  Facts facts() const override { return host_->facts(); }
  bool host_accessible() const override { return false; }
  bool has_cuda_memory() const override { return as_cuda_; }

  Memory allocate(std::size_t bytes) override {
    return {memory_.hide(host_->allocate(bytes), bytes), [this](std::byte* address) {
              released_.push_back(memory_.release(address));
              if (queue_.idle() && priority_queue_.idle()) released_.clear();
            }};
  }
  Memory allocate_staging(std::size_t bytes) override { return host_->allocate_staging(bytes); }

  std::size_t available_memory() const override { return host_->available_memory(); }
  int memory_pool() const override { return host_->memory_pool(); }

  Queue& queue() override { return queue_; }
  Queue& priority_queue() override { return priority_queue_; }

 private:
  bool as_cuda_;
  std::shared_ptr<Backend> host_ = host::make_backend({});
  HiddenMemory memory_;
  std::vector<Memory> released_;
  LateQueue queue_{host_->queue(), memory_};
  LateQueue priority_queue_{host_->queue(), memory_};
};

}  // namespace

std::shared_ptr<Backend> make_late_backend(bool as_cuda) {
  return std::make_shared<LateBackend>(as_cuda);
}

void* behind(const Backend& late, const void* address) {
  const HiddenMemory& memory = dynamic_cast<const LateBackend&>(late).memory();
  auto* const first = static_cast<std::byte*>(const_cast<void*>(address));
  return memory.hides(first) ? memory.reveal(first, 0) : first;
}

}  // namespace meshla::test

#include <mutex>

#include "meshla/transpose.hpp"
#include "node_kernels/backends.hpp"
#include "src/fail.hpp"

namespace meshla {

class AsyncTransposer::Worker {
 public:
  explicit Worker(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  Memory allocate_staging(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    // The block may outlive the transposer.
    Memory block = backend_->allocate_staging(bytes);
    return {block.release(),
            [backend = backend_, free = block.get_deleter()](std::byte* first) { free(first); }};
  }

  template <Scalar T>
  void transpose(Op op, View<T> a) {
    const std::scoped_lock lock(mutex_);
    if (a.empty()) return;
    if (!backend_->host_accessible()) return transpose_on_device(op, a);
    Kernels<T>& kernels = backend_->queue().kernels<T>();
    kernels.transpose_in_place(op, a,
                               room(kernels.transposition_workspace(a.rows(), a.cols(), a.ld())));
    backend_->queue().finish();
  }

 private:
  /// The longer side is cut into slabs, which takes the place of the stage that would gather them.
  /// Each slab is transposed while the next arrives, and the last while the others go back.
  template <Scalar T>
  void transpose_on_device(Op op, View<T> a) {
    constexpr Index most_slabs = 8;
    const bool tall = a.rows() >= a.cols();
    const Index length = std::max(a.rows(), a.cols());
    const Index across = std::min(a.rows(), a.cols());
    const Index thickness = round_up(ceil_div(length, most_slabs), 64);
    const View<T> result(a.data(), a.cols(), a.rows());
    const auto before = [&](Range slab) { return tall ? a.row_block(slab) : a.col_block(slab); };
    const auto after = [&](Range slab) {
      return tall ? result.col_block(slab) : result.row_block(slab);
    };

    Queue& transfers = backend_->priority_queue();
    Queue& work = backend_->queue();
    Kernels<T>& kernels = work.kernels<T>();
    Index workspace = 0;
    for_each_piece({0, length}, thickness, [&](Range slab) {
      const View<T> part = before(slab);
      workspace = std::max(workspace,
                           kernels.transposition_workspace(part.rows(), part.cols(), part.rows()));
    });
    const Index bytes = round_up(a.size() * Index{sizeof(T)}, 256);
    std::byte* const memory = room(bytes + workspace);
    const auto on_device = [&](Range slab, View<T> shape) {
      return View<T>(reinterpret_cast<T*>(memory) + slab.begin * across, shape.rows(),
                     shape.cols());
    };

    for_each_piece({0, length}, thickness, [&](Range slab) {
      transfers.upload(before(slab), on_device(slab, before(slab)));
      transfers.wait_for(work);
      work.wait_for(transfers);
      kernels.transpose_in_place(op, on_device(slab, before(slab)), memory + bytes);
    });
    for_each_piece({0, length}, thickness, [&](Range slab) {
      if (slab.end == length) transfers.wait_for(work);
      transfers.download(on_device(slab, after(slab)), after(slab));
    });
  }

  /// Kept for the next array, since a GPU takes long to allocate.
  std::byte* room(Index bytes) {
    if (bytes > room_bytes_) {
      room_bytes_ = 0;
      room_.reset();
      room_ = backend_->allocate(static_cast<std::size_t>(bytes));
      room_bytes_ = bytes;
    }
    return room_.get();
  }

  std::mutex mutex_;
  std::shared_ptr<Backend> backend_;
  Memory room_;
  Index room_bytes_ = 0;
};

AsyncTransposer::AsyncTransposer(std::string_view backend, int threads) {
  require(threads >= 1, "a transposer cannot have {} threads", threads);
  worker_ = std::make_shared<Worker>(make_backend(backend, {.threads = threads}));
}

AsyncTransposer::AsyncTransposer(std::shared_ptr<Backend> backend) {
  require(backend != nullptr, "a transposer needs a backend");
  worker_ = std::make_shared<Worker>(std::move(backend));
}

Memory AsyncTransposer::allocate(std::size_t bytes) const {
  return worker_->allocate_staging(bytes);
}

template <Scalar T>
std::future<void> AsyncTransposer::submit(T* entries, Index rows, Index cols, Op op) const {
  constexpr Index most_entries = Index{1} << 56;
  require(rows >= 0 && cols >= 0 && rows <= most_entries / std::max<Index>(cols, 1),
          "an array cannot be {} x {}", rows, cols);
  const View<T> a(entries, rows, op == Op::none ? 0 : cols);
  require(entries != nullptr || a.empty(), "a null pointer cannot hold {} x {} entries", rows,
          cols);
  return std::async(std::launch::async, [worker = worker_, op, a] { worker->transpose(op, a); });
}

#define MESHLA_INSTANTIATE(T) \
  template std::future<void> AsyncTransposer::submit(T*, Index, Index, Op) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

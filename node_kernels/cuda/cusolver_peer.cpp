#include "node_kernels/cuda/cusolver_peer.hpp"

#include <cusolverDn.h>

#include <algorithm>

#include "node_kernels/cuda/runtime.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

using cuda::check;

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail(Error::Kind::resource, "cuSOLVER failed with status {}", static_cast<int>(status));
}

template <class Handle>
auto created(cusolverStatus_t (*create)(Handle**), cusolverStatus_t (*destroy)(Handle*)) {
  Handle* handle = nullptr;
  check(create(&handle));
  return std::shared_ptr<Handle>(handle, destroy);
}

class Peer final : public CusolverPeer {
 public:
  explicit Peer(const Task& task) : task_(task), stream_(current_device(), 0) {
    check(cusolverDnSetStream(handle_.get(), stream_.handle));
    // Pivots or tau, and then the status.
    results_ = allocate_on(stream_.device, 16 * (steps() + 1));
    const auto& [routine, uplo, is_single, is_complex, a, m, n, ld, pivots, tau] = task_;
    auto* const handle = handle_.get();
    std::size_t on_host = 0;
    if (routine == Routine::lu) {
      check(cusolverDnXgetrf_bufferSize(handle, params_.get(), m, n, type(), a, ld, type(),
                                        &work_bytes_, &on_host));
    } else if (routine == Routine::cholesky) {
      check(cusolverDnXpotrf_bufferSize(handle, params_.get(), triangle(), n, type(), a, ld, type(),
                                        &work_bytes_, &on_host));
    } else {
      check(cusolverDnXgeqrf_bufferSize(handle, params_.get(), m, n, type(), a, ld, type(),
                                        results_.get(), type(), &work_bytes_, &on_host));
    }
    work_ = allocate_on(stream_.device, work_bytes_);
    host_work_.resize(on_host);
  }

  void factor() override {
    const auto& [routine, uplo, is_single, is_complex, a, m, n, ld, pivots, tau] = task_;
    auto* const handle = handle_.get();
    std::byte* const status = results_.get() + 16 * steps();
    auto* const info = reinterpret_cast<int*>(status);
    if (routine == Routine::lu) {
      check(cusolverDnXgetrf(handle, params_.get(), m, n, type(), a, ld,
                             reinterpret_cast<Index*>(results_.get()), type(), work_.get(),
                             work_bytes_, host_work_.data(), host_work_.size(), info));
      download(results_.get(), pivots, steps() * Index{sizeof(Index)});
    } else if (routine == Routine::cholesky) {
      check(cusolverDnXpotrf(handle, params_.get(), triangle(), n, type(), a, ld, type(),
                             work_.get(), work_bytes_, host_work_.data(), host_work_.size(), info));
    } else {
      check(cusolverDnXgeqrf(handle, params_.get(), m, n, type(), a, ld, type(), results_.get(),
                             type(), work_.get(), work_bytes_, host_work_.data(), host_work_.size(),
                             info));
      download(results_.get(), tau, steps() * (is_single ? 4 : 8) * (is_complex ? 2 : 1));
    }
    if (routine != Routine::qr) download(status, &info_, sizeof info_);
    stream_.finish();
  }

 private:
  Index steps() const { return std::min(task_.rows, task_.cols); }

  cudaDataType type() const { return data_type(task_.is_single, task_.is_complex); }

  cublasFillMode_t triangle() const {
    return task_.uplo == Uplo::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  }

  void download(const std::byte* from, void* to, Index bytes) const {
    stream_.copy({from, bytes, 1}, {static_cast<std::byte*>(to), bytes, 1}, cudaMemcpyDeviceToHost);
  }

  Task task_;
  Stream::State stream_;
  std::shared_ptr<cusolverDnContext> handle_ = created(cusolverDnCreate, cusolverDnDestroy);
  std::shared_ptr<cusolverDnParams> params_ =
      created(cusolverDnCreateParams, cusolverDnDestroyParams);
  Memory results_;
  Memory work_;
  std::size_t work_bytes_ = 0;
  std::vector<std::byte> host_work_;
  int info_ = 0;
};

}  // namespace

CusolverPeer* meshla_cusolver_new_peer(const CusolverPeer::Task& task) { return new Peer(task); }

}  // namespace meshla::cuda

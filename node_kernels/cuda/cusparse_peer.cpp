#include "node_kernels/cuda/cusparse_peer.hpp"

#include <cusparse.h>

#include <vector>

#include "node_kernels/cuda/runtime.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

void check(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail(Error::Kind::resource, "cuSPARSE failed: {}", cusparseGetErrorString(status));
}

class Peer final : public CusparsePeer {
 public:
  explicit Peer(const Task& task)
      : algorithm_(task.algorithm == 0 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2),
        stream_(current_device(), 0) {
    const Index rows = std::ssize(task.starts) - 1;
    check(cusparseCreate(&handle_));
    check(cusparseSetStream(handle_, stream_.handle));
    check(cusparseCreateCsr(&a_, rows, task.cols, std::ssize(task.values), copy_of(task.starts),
                            copy_of(task.columns), copy_of(task.values), CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    check(cusparseCreateConstDnVec(&x_, task.cols, task.x, CUDA_R_64F));
    check(cusparseCreateDnVec(&y_, rows, task.y, CUDA_R_64F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    work_ = allocate_on(stream_.device, bytes);
    call(cusparseSpMV_preprocess, work_.get());
    stream_.finish();
  }

  ~Peer() override {
    cusparseDestroyDnVec(y_);
    cusparseDestroyDnVec(x_);
    cusparseDestroySpMat(a_);
    cusparseDestroy(handle_);
  }

  void multiply() override {
    call(cusparseSpMV, work_.get());
    stream_.finish();
  }

 private:
  template <class Element>
  void* copy_of(std::span<const Element> elements) {
    const auto bytes = std::as_bytes(elements);
    std::byte* const to = arrays_.emplace_back(allocate_on(stream_.device, bytes.size())).get();
    stream_.copy({bytes.data(), std::ssize(bytes), 1}, {to, std::ssize(bytes), 1},
                 cudaMemcpyHostToDevice);
    return to;
  }

  template <class Routine, class Last>
  void call(Routine routine, Last last) const {
    const double alpha = 1;
    const double beta = 0;
    check(routine(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, a_, x_, &beta, y_, CUDA_R_64F,
                  algorithm_, last));
  }

  cusparseSpMVAlg_t algorithm_;
  Stream::State stream_;
  std::vector<Memory> arrays_;
  Memory work_;
  cusparseHandle_t handle_ = nullptr;
  cusparseSpMatDescr_t a_ = nullptr;
  cusparseConstDnVecDescr_t x_ = nullptr;
  cusparseDnVecDescr_t y_ = nullptr;
};

}  // namespace

CusparsePeer* meshla_cusparse_new_peer(const CusparsePeer::Task& task) { return new Peer(task); }

}  // namespace meshla::cuda

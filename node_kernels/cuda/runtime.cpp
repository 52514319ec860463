#include "node_kernels/cuda/runtime.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "node_kernels/cuda/crossovers.hpp"
#include "src/fail.hpp"

namespace meshla::cuda {
namespace {

cublasOperation_t to_cublas(Op op) {
  return op == Op::none ? CUBLAS_OP_N : op == Op::transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "asking about the GPU");
  return value;
}

Memory allocate(int device, std::size_t bytes, cudaError_t (*take)(void**, std::size_t),
                cudaError_t (*give_back)(void*), std::string_view kind) {
  check(cudaSetDevice(device), "selecting the GPU");
  void* memory = nullptr;
  const bool absurd = bytes > std::size_t{1} << 48;
  check(absurd ? cudaErrorMemoryAllocation : take(&memory, std::max<std::size_t>(bytes, 1)),
        fmt::format("allocating {} bytes of {} memory", bytes, kind));
  return {static_cast<std::byte*>(memory), [=](std::byte* first) {
            if (cudaSetDevice(device) == cudaSuccess) give_back(first);
          }};
}

}  // namespace

void check(cudaError_t status, std::string_view task) {
  if (status == cudaSuccess) return;
  // Or the next call, which may be the caller's own, would report it again.
  cudaGetLastError();
  fail(Error::Kind::resource, "{} failed: {}", task, cudaGetErrorString(status));
}

void check(cublasStatus_t status, std::string_view task) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(Error::Kind::resource, "{} failed: {}", task, cublasGetStatusString(status));
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "selecting the GPU");
  return device;
}

Memory allocate_on(int device, std::size_t bytes) {
  return allocate(device, bytes, cudaMalloc, cudaFree, "GPU");
}

Memory allocate_pinned(int device, std::size_t bytes) {
  return allocate(device, bytes, cudaMallocHost, cudaFreeHost, "pinned host");
}

Stream::State::State(int device_index, int priority)
    : device(device_index),
      multiprocessors(attribute(cudaDevAttrMultiProcessorCount, device)),
      has_clusters(attribute(cudaDevAttrClusterLaunch, device) != 0) {
  select();
  try {
    check(cudaStreamCreateWithPriority(&handle, cudaStreamNonBlocking, priority),
          "making a stream");
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
    check(cublasCreate(&blas), "starting cuBLAS");
    check(cublasSetStream(blas, handle), "starting cuBLAS");
  } catch (...) {
    release();
    throw;
  }
}

void Stream::State::release() const {
  if (cudaSetDevice(device) != cudaSuccess) return;
  if (blas != nullptr) cublasDestroy(blas);
  if (event != nullptr) cudaEventDestroy(event);
  if (handle != nullptr) cudaStreamDestroy(handle);
}

void Stream::State::copy(View<const std::byte> from, View<std::byte> to,
                         cudaMemcpyKind kind) const {
  select();
  constexpr std::string_view task = "copying between the host and the GPU";
  if (from.contiguous() && to.contiguous()) {
    check(cudaMemcpyAsync(to.data(), from.data(), to.size(), kind, handle), task);
  } else if (std::max(from.ld(), to.ld()) <= std::numeric_limits<int>::max()) {
    check(cudaMemcpy2DAsync(to.data(), to.ld(), from.data(), from.ld(), to.rows(), to.cols(), kind,
                            handle),
          task);
  } else {
    for (Index j = 0; j < to.cols(); ++j) {
      copy(from.col_block({j, j + 1}), to.col_block({j, j + 1}), kind);
    }
  }
}

int Stream::multiprocessors() const { return state_.multiprocessors; }

int Stream::cluster_limit(const void* entry, int threads) const {
  const auto [known, is_new] = state_.cluster_limits.emplace(entry, 1);
  if (!is_new || !state_.has_clusters) return known->second;
  state_.select();
  constexpr std::string_view task = "asking for clusters";
  check(cudaFuncSetAttribute(entry, cudaFuncAttributeNonPortableClusterSizeAllowed, 1), task);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(16);
  config.blockDim = dim3(threads);
  check(cudaOccupancyMaxPotentialClusterSize(&known->second, entry, &config), task);
  return known->second;
}

Memory Stream::allocate(std::size_t bytes) { return allocate_on(state_.device, bytes); }

void Stream::launch(const Launch& launch) {
  state_.select();
  const auto blocks = static_cast<unsigned>(launch.blocks);
  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[count].id = id;
    return attributes[count++].val;
  };
  if (launch.crew == Launch::Crew::cluster) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {blocks, 1, 1};
  }
  if (launch.crew == Launch::Crew::cooperative) {
    add(cudaLaunchAttributeCooperative).cooperative = 1;
  } else if (state_.has_clusters && launch.blocks <= crossover::early_blocks) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed =
        1;
  }
  const cudaLaunchConfig_t config{dim3(blocks),  dim3(launch.threads), 0,
                                  state_.handle, attributes.data(),    count};
  void* kernel = const_cast<void*>(launch.kernel);
  check(cudaLaunchKernelExC(&config, launch.entry, &kernel), "starting a GPU kernel");
}

void Stream::upload(View<const std::byte> from, View<std::byte> to) {
  state_.copy(from, to, cudaMemcpyHostToDevice);
  // CUDA takes its own copy of ordinary memory, but reads pinned memory later.
  cudaPointerAttributes source{};
  check(cudaPointerGetAttributes(&source, from.data()), "asking about an address");
  if (source.type != cudaMemoryTypeUnregistered) state_.finish();
}

void Stream::clear(void* first, std::size_t bytes) {
  state_.select();
  check(cudaMemsetAsync(first, 0, bytes, state_.handle), "clearing GPU memory");
}

template <Scalar T>
void Stream::gemm(const Product<T>& p, Index count, Index step) {
  state_.select();
  // cuBLAS reads a complex factor in one aligned piece.
  alignas(16) const T alpha = p.alpha;
  alignas(16) const T beta = p.beta;
  constexpr cudaDataType type = data_type(sizeof(Real<T>) == 4, Complex<T>);
  constexpr auto precision = sizeof(Real<T>) == 4 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
  const cublasOperation_t op_a = to_cublas(p.op_a);
  const cublasOperation_t op_b = to_cublas(p.op_b);
  check(count == 1
            ? cublasGemmEx_64(state_.blas, op_a, op_b, p.c.rows(), p.c.cols(), p.depth(), &alpha,
                              p.a.data(), type, p.a.ld(), p.b.data(), type, p.b.ld(), &beta,
                              p.c.data(), type, p.c.ld(), precision, CUBLAS_GEMM_DEFAULT)
            : cublasGemmStridedBatchedEx_64(
                  state_.blas, op_a, op_b, p.c.rows(), p.c.cols(), p.depth(), &alpha, p.a.data(),
                  type, p.a.ld(), step * (p.op_a == Op::none ? 1 : p.a.ld()), p.b.data(), type,
                  p.b.ld(), step * (p.op_b == Op::none ? p.b.ld() : 1), &beta, p.c.data(), type,
                  p.c.ld(), step * (p.c.ld() + 1), count, precision, CUBLAS_GEMM_DEFAULT),
        "a product in cuBLAS");
}

#define MESHLA_INSTANTIATE(T) template void Stream::gemm(const Product<T>&, Index, Index);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::cuda

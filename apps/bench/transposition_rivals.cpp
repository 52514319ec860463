#include "apps/bench/transposition_rivals.hpp"

#include <dlfcn.h>

#include <cstring>

#include "node_kernels/cuda/module.hpp"
#include "node_kernels/host/transposition.hpp"

namespace meshla::bench {

void copy_bytes(const Grid& grid, const std::byte* from, std::byte* to, Index bytes) {
  if (!grid.backend().host_accessible()) {
    return cuda::copy_on_device(from, to, static_cast<std::size_t>(bytes));
  }
  const int threads = grid.threads();
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) {
    const Range own = host::Team::share_of(bytes, threads, thread);
    std::memcpy(to + own.begin, from + own.begin, static_cast<std::size_t>(own.size()));
  }
}

template <Scalar T>
std::function<void(View<T>)> four_stage_transposition(const Grid& grid) {
  return [grid, team = std::make_shared<host::Team>(grid.threads())](View<T> a) {
    transposition::Plan plan =
        host::plan_transposition(a.rows(), a.cols(), a.ld(), sizeof(T), team->size());
    const transposition::Division down = plan.rows;
    const transposition::Division across = plan.cols;
    // Its third stage saves whole tiles.
    plan.workspace_bytes += a.size() * Index{sizeof(T)} / transposition::shortest_piece;
    const Memory workspace = host::allocate(static_cast<std::size_t>(plan.workspace_bytes));
    const auto& tile = std::get<host::TileKernels<T>>(host::supported_targets().front().kernels);
    host::TranspositionStages<T> stages(grid.backend().queue().kernels<T>(),
                                        {tile, *team, plan, workspace.get()}, plan,
                                        workspace.get());
    stages.around_core(Op::transpose, a, [&] {
      stages.transpose_runs(a.data(), down.tile, down.tiles(), across.tile, across.tiles());
      stages.transpose_tiles(Op::transpose, a.data(), down.tiles() * across.tiles());
      stages.transpose_runs(a.data(), down.tile * across.tile, down.tiles(), across.tiles(), 1);
      stages.transpose_runs(a.data(), across.tile, down.tile, across.tiles(), down.tiles());
    });
  };
}

template <Scalar T>
std::function<void(View<T>)> mkl_imatcopy() {
  constexpr bool single = std::same_as<Real<T>, float>;
  const char letter = Complex<T> ? (single ? 'C' : 'Z') : (single ? 'S' : 'D');
  using Size = std::size_t;
  const auto imatcopy = reinterpret_cast<void (*)(char, char, Size, Size, T, T*, Size, Size)>(
      dlsym(RTLD_DEFAULT, (std::string("MKL_") + letter + "imatcopy").c_str()));
  if (imatcopy == nullptr) return {};
  return [imatcopy](View<T> a) {
    imatcopy('C', 'T', a.rows(), a.cols(), 1, a.data(), a.rows(), a.cols());
  };
}

#define INSTANTIATE(T)                                                        \
  template decltype(four_stage_transposition<T>) four_stage_transposition<T>; \
  template decltype(mkl_imatcopy<T>) mkl_imatcopy<T>;
MESHLA_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace meshla::bench

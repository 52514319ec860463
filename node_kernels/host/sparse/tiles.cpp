#include "node_kernels/host/sparse/tiles.hpp"

// Highway compiles the rest of this file once for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "node_kernels/host/sparse/tiles.cpp"
#include <hwy/foreach_target.h>

#include "node_kernels/host/sparse/ensembles-inl.hpp"
#include "node_kernels/host/sparse/product-inl.hpp"

namespace meshla::host::HWY_NAMESPACE {

template <Scalar T>
constexpr SparseTiles<T> tiles{sweep<T>, combine<T>, add_inner_products<T>, fill_stage<T>,
                               multiply<T>};

}  // namespace meshla::host::HWY_NAMESPACE

#if HWY_ONCE
namespace meshla::host {

template <Scalar T>
const SparseTiles<T>& sparse_tiles(const SimdTarget& target) {
  const auto named = [&](std::int64_t id, const SparseTiles<T>* compiled) {
    return target.name == hwy::TargetName(id) ? compiled : nullptr;
  };
  for (const SparseTiles<T>* found :
       {named(HWY_AVX3, HWY_CHOOSE_AVX3(tiles<T>)), named(HWY_AVX2, HWY_CHOOSE_AVX2(tiles<T>))}) {
    if (found != nullptr) return *found;
  }
  return HWY_STATIC_DISPATCH(tiles<T>);
}

#define MESHLA_INSTANTIATE(T) template const SparseTiles<T>& sparse_tiles(const SimdTarget&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::host
#endif

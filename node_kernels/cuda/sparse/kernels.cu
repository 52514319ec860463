#include "node_kernels/cuda/device/intrinsics.cuh"
// The kernels, once their intrinsics are defined.
#include "node_kernels/cuda/sparse/kernels-inl.hpp"

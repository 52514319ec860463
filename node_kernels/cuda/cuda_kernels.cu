#include "node_kernels/cuda/device/intrinsics.cuh"
// The kernels, once their intrinsics are defined.
#include "node_kernels/cuda/cuda_kernels-inl.hpp"

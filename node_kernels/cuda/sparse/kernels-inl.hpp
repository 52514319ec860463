#pragma once

// Turns each call into launches. Compiled by nvcc for the module, and for the CPU by the tests.

#include "node_kernels/cuda/device/vectors.hpp"
#include "node_kernels/cuda/sparse/blocks.hpp"
#include "node_kernels/cuda/sparse/kernels.hpp"

namespace meshla::cuda {

template <Scalar T>
class CudaSparseKernels final : public SparseKernels<T> {
  using V = Number<T>;
  using Factors = Coefficients<V>;

 public:
  explicit CudaSparseKernels(Launcher& launcher) : launcher_(launcher) {}

  std::unique_ptr<SparseBlock<T>> analyse(const Pattern& pattern, Index samples) override {
    if (samples > 1) return std::make_unique<EnsembleBlock<T>>(launcher_, pattern, samples);
    return std::make_unique<SheetBlock<T>>(launcher_, lay_out_sheets(pattern));
  }

  void gather(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override {
    launcher_.for_each_entry(shape.samples, shape.rows, {},
                             Gather<V>{shape.samples, indices, numbers(from), numbers(to)});
  }

  void scatter_add(VectorShape shape, const LocalIndex* indices, const T* from, T* to) override {
    launcher_.for_each_entry(shape.samples, shape.rows, {},
                             ScatterAdd<V>{{shape.samples, indices, numbers(from), numbers(to)}});
  }

  void sweep(VectorShape shape, std::span<const Update<T>> updates, std::span<const Dot<T>> dots,
             T* sums) override {
    Sweep<V> kernel{shape.size(),
                    samples_of(shape),
                    launcher_.grid_for<Sweep<V>>(ceil_div(shape.size(), Sweep<V>::batch)),
                    launcher_.scratch<V>(),
                    static_cast<int>(updates.size()),
                    static_cast<int>(dots.size())};
    std::transform(updates.begin(), updates.end(), kernel.updates, [](const Update<T>& u) {
      return typename Sweep<V>::Step{Factors::from(u.alpha), Factors::from(u.beta), numbers(u.x),
                                     numbers(u.y), numbers(u.weights)};
    });
    std::transform(dots.begin(), dots.end(), kernel.dots, [](const Dot<T>& d) {
      return typename Sweep<V>::Sum{numbers(d.x), numbers(d.y), numbers(d.weights)};
    });
    launcher_.run(kernel);
    launcher_.run(AddUp<V>{kernel.dot_count,
                           kernel.samples,
                           Factors::all(from_parts<V>(1)),
                           kernel.partial,
                           kernel.grid,
                           {},
                           numbers(sums)});
  }

  void combine(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
               PerSample<T> beta, T* y) override {
    launcher_.run(Combine<V>{shape.size(), samples_of(shape),
                             launcher_.grid_for<Combine<V>>(shape.size()), Factors::from(alpha),
                             numbers(a), numbers(x), Factors::from(beta), numbers(y)});
  }

  void inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a, const T* x,
                      PerSample<T> beta, T* y) override {
    // So many that their partial sums still fit the scratch memory.
    constexpr Index most_columns = 1024;
    for_each_piece({0, a.cols()}, most_columns, [&](Range cols) {
      InnerProducts<V> kernel{shape.size(), samples_of(shape), numbers(a.col_block(cols)),
                              numbers(x), launcher_.scratch<V>()};
      kernel.shares = std::max<Index>(
          launcher_.grid_for<InnerProducts<V>>(shape.size() * kernel.groups) / kernel.groups, 1);
      launcher_.run(kernel);
      launcher_.run(AddUp<V>{cols.size(), kernel.samples, Factors::from(alpha), kernel.partial,
                             kernel.shares, Factors::from(beta),
                             numbers(y + cols.begin * shape.samples)});
    });
  }

 private:
  static int samples_of(VectorShape shape) { return static_cast<int>(shape.samples); }

  Launcher& launcher_;
};

struct SparseKernelSet::Parts {
  explicit Parts(Launcher& launcher) : kernels(launcher, launcher, launcher, launcher) {}

  std::tuple<CudaSparseKernels<float>, CudaSparseKernels<double>,
             CudaSparseKernels<std::complex<float>>, CudaSparseKernels<std::complex<double>>>
      kernels;
};

SparseKernelSet::SparseKernelSet(Launcher& launcher) : parts_(std::make_unique<Parts>(launcher)) {}
SparseKernelSet::~SparseKernelSet() = default;

ForEachScalar<SparseKernels> SparseKernelSet::all() const {
  return std::apply([](auto&... each) { return ForEachScalar<SparseKernels>(&each...); },
                    parts_->kernels);
}

}  // namespace meshla::cuda

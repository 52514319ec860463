#pragma once

// Turns each call into launches. Compiled by nvcc for the module, and for the CPU by the tests.

#include <vector>

#include "node_kernels/cuda/cuda_kernels.hpp"
#include "node_kernels/cuda/device/row_swaps.hpp"
#include "node_kernels/cuda/factorizations.hpp"
#include "node_kernels/cuda/products.hpp"
#include "node_kernels/cuda/transposition.hpp"

namespace meshla::cuda {

template <Scalar T>
class CudaKernels final : public Kernels<T> {
  using V = Number<T>;

 public:
  explicit CudaKernels(Launcher& launcher)
      : launcher_(launcher), products_(launcher, *this), factorizations_(launcher, *this) {}

  void fill(T value, View<T> a, const Mask& mask) override {
    for_each_entry(a, mask, Fill<V>{number(value), numbers(a)});
  }

  void copy(Op op, View<const T> from, View<T> to, const Mask& mask) override {
    if (op == Op::none) return for_each_entry(to, mask, Copy<V>{numbers(from), numbers(to)});
    launcher_.run(Transpose<V>{op == Op::adjoint, numbers(from), numbers(to), mask});
  }

  void convert(View<const OtherPrecision<T>> from, View<T> to) override {
    for_each_entry(to, {}, Convert<Number<OtherPrecision<T>>, V>{numbers(from), numbers(to)});
  }

  void copy_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                 View<T> to) override {
    if (rows.size() == 1 && cols.size() == 1) {
      const auto range = [](Index first, Run run) { return Range{first, first + run.length}; };
      return copy(Op::none, from.block(range(rows[0].from, rows[0]), range(cols[0].from, cols[0])),
                  to.block(range(rows[0].to, rows[0]), range(cols[0].to, cols[0])), {});
    }
    constexpr Index batch = Launcher::scratch_bytes / sizeof(Run) / 2;
    for_each_piece({0, std::ssize(cols)}, batch, [&](Range js) {
      for_each_piece({0, std::ssize(rows)}, batch, [&](Range is) {
        copy_some_runs(from, rows.subspan(is.begin, is.size()), cols.subspan(js.begin, js.size()),
                       to);
      });
    });
  }

  Index transposition_workspace(Index rows, Index cols, Index ld) const override {
    return TranspositionSteps<T>::plan(rows, cols, ld).workspace_bytes;
  }

  void transpose_in_place(Op op, View<T> a, std::byte* workspace) override {
    const transposition::Plan plan = TranspositionSteps<T>::plan(a.rows(), a.cols(), a.ld());
    const TranspositionSteps<T> steps(launcher_, workspace + plan.room_at);
    transposition::Stages(*this, steps, plan, workspace).run(op, a);
  }

  void add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) override {
    if (alpha == T(0) && beta == T(1)) return;
    for_each_entry(y, mask, Add<V>{number(alpha), numbers(x), number(beta), numbers(y)});
  }

  void map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) override {
    for_each_entry(to, mask, Map<V>{f, numbers(from), numbers(to)});
  }

  void scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) override {
    for_each_entry(a, {}, Scale<V>{row_factors, col_factors, numbers(a)});
  }

  void line_norms(LineNorm norm, Lines lines, View<const T> a, const Mask& mask,
                  Real<T>* norms) override {
    launcher_.run(LineNorms<V>{norm, lines == Lines::rows, numbers(a), mask, norms});
  }

  void gemm(T alpha, Op op_a, View<const T> a, Op op_b, View<const T> b, T beta, View<T> c,
            const Mask& mask) override {
    if (alpha == T(0) || op_cols(op_a, a) == 0) return add(0, c, beta, c, mask);
    products_.gemm({alpha, op_a, a, op_b, b, beta, c, mask});
  }

  void trsm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    products_.trsm(side, triangle, a, b);
  }

  void trmm(Side side, Triangle triangle, View<const T> a, View<T> b) override {
    products_.trmm(side, triangle, a, b);
  }

  void swap_rows(Pivots pivots, Direction direction, View<T> a) override {
    const Index batches = a.empty() ? 0 : ceil_div(pivots.count, most_swaps);
    for (Index turn = 0; turn < batches; ++turn) {
      const Index first =
          most_swaps * (direction == Direction::forward ? turn : batches - 1 - turn);
      const Pivots steps = pivots.sub({first, std::min(pivots.count, first + most_swaps)});
      Move* const moves =
          steps.count > MoveRows<V>::few_swaps ? launcher_.scratch<Move>() : nullptr;
      if (moves != nullptr) launcher_.run(PlanMoves{steps, direction, moves});
      launcher_.run(MoveRows<V>{steps, direction, moves, numbers(a.row_block({first, a.rows()}))});
    }
  }

  void lu(Pivoting pivoting, View<T> a, Pivots pivots, Breakdown breakdown) override {
    factorizations_.lu(pivoting, a, pivots, breakdown);
  }

  void cholesky(Uplo uplo, View<T> a, Breakdown breakdown) override {
    factorizations_.cholesky(uplo, a, breakdown);
  }

  void qr(View<T> v, View<T> r, View<T> t) override { factorizations_.qr(v, r, t); }

 private:
  template <class Visit>
  void for_each_entry(View<T> a, const Mask& mask, const Visit& visit) {
    launcher_.for_each_entry(a.rows(), a.cols(), mask, visit);
  }

  void copy_some_runs(View<const T> from, std::span<const Run> rows, std::span<const Run> cols,
                      View<T> to) {
    std::vector<Run> runs;
    const auto lay_end_to_end = [&](std::span<const Run> more) {
      Index total = 0;
      for (const Run& run : more) {
        runs.push_back({run.from, run.to, std::exchange(total, total + run.length)});
      }
      return total;
    };
    const Index height = lay_end_to_end(rows);
    const Index width = lay_end_to_end(cols);
    launcher_.upload<Run>(runs, launcher_.scratch<Run>());
    const RunList row_list{launcher_.scratch<Run>(), static_cast<int>(rows.size())};
    const RunList col_list{row_list.runs + row_list.count, static_cast<int>(cols.size())};
    launcher_.for_each_entry(height, width, {},
                             CopyRuns<V>{numbers(from), row_list, col_list, numbers(to)});
  }

  Launcher& launcher_;
  Products<T> products_;
  Factorizations<T> factorizations_;
};

struct KernelSet::Parts {
  explicit Parts(Stream stream)
      : launcher(stream), kernels(launcher, launcher, launcher, launcher) {}

  Launcher launcher;
  std::tuple<CudaKernels<float>, CudaKernels<double>, CudaKernels<std::complex<float>>,
             CudaKernels<std::complex<double>>>
      kernels;
};

KernelSet::KernelSet(Stream stream) : parts_(std::make_unique<Parts>(stream)) {}
KernelSet::~KernelSet() = default;

Launcher& KernelSet::launcher() const { return parts_->launcher; }

KernelSet::All KernelSet::all() const {
  return std::apply([](auto&... each) { return All(&each...); }, parts_->kernels);
}

}  // namespace meshla::cuda

#pragma once

#include <vector>

#include "node_kernels/cuda/device/sheet_product.hpp"
#include "node_kernels/cuda/launcher.hpp"
#include "node_kernels/cuda/sparse/layouts.hpp"

namespace meshla::cuda {

/// What the two layouts of a sparse matrix share: their lists on the device, and the steps of a
/// product whose first is `Kernel`.
template <Scalar T, class Kernel>
class TaskBlock : public SparseBlock<T> {
  using V = Number<T>;
  using Task = typename Kernel::Task;

 public:
  template <class Word>
  TaskBlock(Launcher& launcher, Index samples, const TaskList<Task>& tasks,
            std::span<const Word> indices, Index entries)
      : launcher_(launcher),
        values_(take<T>(entries * samples)),
        kernel_{copy_of(std::span(tasks.all)),
                std::ssize(tasks.all),
                tasks.parts,
                copy_of(indices),
                numbers(values_),
                {}},
        with_entries_(tasks.with_entries),
        join_{copy_of(std::span(tasks.split_rows)), std::ssize(tasks.split_rows), {}, 0},
        samples_(static_cast<int>(samples)),
        parts_(take<V>(tasks.parts * samples)) {
    join_.grid = launcher.grid_for<JoinParts<V>>(join_.count * ensemble_threads);
  }

  void multiply(T alpha, const T* x, T beta, T* y, Probe<T> probe) override {
    V* const probed = launcher_.scratch<V>();
    Kernel kernel = kernel_;
    kernel.operands = {samples_,   number(alpha),       numbers(x), number(beta),
                       numbers(y), numbers(probe.with), probed,     parts_};
    if (beta == T(1)) kernel.count = with_entries_;
    kernel.grid = launcher_.grid_for<Kernel>(kernel.wanted_threads());
    launcher_.run(kernel);

    join_.operands = kernel.operands;
    join_.operands.probed += kernel.grid * samples_;
    launcher_.run(join_);

    if (probe.with == nullptr) return;
    const auto ones = Coefficients<V>::all(from_parts<V>(1));
    launcher_.run(
        AddUp<V>{1, samples_, ones, probed, kernel.grid + join_.grid, ones, numbers(probe.sums)});
  }

  Index bytes() const override { return bytes_; }

 protected:
  void upload_values(std::span<const T> values, Index first) {
    launcher_.upload(values, values_ + first);
  }

 private:
  template <class Element>
  Element* take(Index count) {
    if (count == 0) return nullptr;
    bytes_ += count * Index{sizeof(Element)};
    memory_.push_back(launcher_.stream().allocate(count * sizeof(Element)));
    return reinterpret_cast<Element*>(memory_.back().get());
  }

  template <class Element>
  const Element* copy_of(std::span<const Element> elements) {
    auto* const copy = take<Element>(std::ssize(elements));
    launcher_.upload(elements, copy);
    return copy;
  }

  Launcher& launcher_;
  std::vector<Memory> memory_;
  Index bytes_ = 0;
  T* values_;
  Kernel kernel_;
  Index with_entries_;
  JoinParts<V> join_;
  int samples_;
  V* parts_;
};

template <Scalar T>
class SheetBlock final : public TaskBlock<T, MultiplySheets<Number<T>>> {
 public:
  SheetBlock(Launcher& launcher, const SheetLayout& layout)
      : SheetBlock::TaskBlock(launcher, 1, layout.sheets, std::span(layout.words), layout.entries) {
  }

  /// The sheets are drafted again, which saves the host a map as large as the values.
  void set_values(const Pattern& pattern, std::span<const T> values) override {
    constexpr std::size_t batch = 1 << 17;
    std::vector<T> staged;
    Index sent = 0;
    const auto send = [&] {
      this->upload_values(staged, std::exchange(sent, sent + std::ssize(staged)));
      staged.clear();
    };
    for_each_sheet(pattern, [&](std::span<const Index> sources) {
      for (const Index source : sources) staged.push_back(source < 0 ? T(0) : values[source]);
      if (staged.size() >= batch) send();
    });
    send();
  }
};

template <Scalar T>
class EnsembleBlock final : public TaskBlock<T, MultiplySegments<Number<T>>> {
 public:
  EnsembleBlock(Launcher& launcher, const Pattern& pattern, Index samples)
      : EnsembleBlock::TaskBlock(launcher, samples, lay_out_segments(pattern),
                                 pattern.columns.subspan(pattern.starts.front(), pattern.entries()),
                                 pattern.entries()),
        width_(samples) {}

  void set_values(const Pattern& pattern, std::span<const T> values) override {
    this->upload_values(values.subspan(pattern.starts.front() * width_, pattern.entries() * width_),
                        0);
  }

 private:
  Index width_;
};

}  // namespace meshla::cuda

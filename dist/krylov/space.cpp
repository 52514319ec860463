#include "dist/krylov/space.hpp"

#include <cmath>

#include "dist/memory_check.hpp"
#include "dist/solver/largest.hpp"
#include "src/fail.hpp"

namespace meshla {

template <Scalar T>
Space<T>::Space(Grid grid, VectorShape own, Index rows)
    : grid_(std::move(grid)),
      shape_(own),
      rows_(rows),
      zero_(own.samples, T{0}),
      one_(own.samples, T{1}) {}

template <Scalar T>
Index Space<T>::ld() const {
  // Vectors that are read side by side should not fall on the same sets of the cache.
  constexpr Index page = 4096 / sizeof(T);
  constexpr Index stagger = 384 / sizeof(T);
  return round_up(shape_.size(), page) + stagger;
}

template <Scalar T>
View<T> Space<T>::vectors(Index count) {
  if (count > count_) {
    const double bytes = static_cast<double>(count) * sizeof(T);
    queue().finish();
    storage_ = {};
    count_ = 0;
    if (bytes * static_cast<double>(rows_ * width()) > bytes_worth_a_check) {
      grid().require_memory(bytes_for(count),
                            fmt::format("a Krylov method with {} vectors", count));
    }
    grid().all_or_none([&] {
      storage_ = {grid().backend(), ld() * count};
      small_ = {grid().backend(), (count + SparseKernels<T>::most_dots) * width()};
    });
    count_ = count;
  }
  return {storage_.data(), shape_.size(), count, ld()};
}

template <Scalar T>
std::vector<T> Space<T>::summed(Index rows) {
  std::vector<T> sums(rows * width());
  queue().download(small_.items({0, rows}, width()), View(sums.data(), std::ssize(sums), 1));
  grid().state().all().all_reduce(Reduce::sum, std::span(sums));
  return sums;
}

template <Scalar T>
Each<T> Space<T>::multiply_and_dot(SparseProduct<T>& a, const T* x, T* y, const T* with) {
  a.multiply(x, y, {with, small_.data()});
  static_assert(SparseProduct<T>::probe_rows == 2);
  const std::vector<T> terms = summed(2);
  return each([&](Index s) { return terms[s] + terms[width() + s]; });
}

template <Scalar T>
std::vector<Each<T>> Space<T>::sweep(std::initializer_list<Update<T>> updates,
                                     std::initializer_list<Dot<T>> dots) {
  kernels().sweep(shape_, updates, dots, small_.data());
  if (dots.size() == 0) return {};
  const std::vector<T> sums = summed(std::ssize(dots));
  std::vector<Each<T>> results;
  for (auto first = sums.begin(); first != sums.end(); first += width()) {
    results.emplace_back(first, first + width());
  }
  return results;
}

template <Scalar T>
std::vector<T> Space<T>::inner_products(View<const T> basis, const T* x) {
  kernels().inner_products(shape_, one(), basis, x, zero(), small_.data());
  return summed(basis.cols());
}

template <Scalar T>
void Space<T>::combine(PerSample<T> sign, View<const T> basis, std::span<const T> coefficients,
                       T* y) {
  const View<T> uploaded = small_.items({0, basis.cols()}, width());
  queue().upload({coefficients.data(), uploaded.rows(), 1}, uploaded);
  kernels().combine(shape_, sign, basis, uploaded.data(), one(), y);
}

template <Scalar T>
Each<double> Space<T>::norm(LineNorm kind, const T* x) {
  const View<Real<T>> results(reinterpret_cast<Real<T>*>(small_.data()), width(), 1);
  Each<Real<T>> own(width());
  if (shape_.rows > 0) {
    const bool plain = width() == 1;
    queue().template kernels<T>().line_norms(
        kind, plain ? Lines::cols : Lines::rows,
        plain ? View(x, shape_.rows, 1) : View(x, width(), shape_.rows), {}, results.data());
    queue().download(results, View(own.data(), width(), 1));
  }
  Each<double> most(own.begin(), own.end());
  keep_largest(grid().state().all(), most);
  if (kind == LineNorm::max || grid().size() == 1) return most;

  Each<double> squares = each([&](Index s) {
    return most[s] > 0 && std::isfinite(most[s]) ? std::pow(own[s] / most[s], 2) : 1;
  });
  grid().state().all().all_reduce(Reduce::sum, std::span(squares));
  return each([&](Index s) { return most[s] * std::sqrt(squares[s]); });
}

#define MESHLA_INSTANTIATE(T) template class Space<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

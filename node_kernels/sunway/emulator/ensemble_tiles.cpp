// The tile primitives for ensembles and sparse rows, charged by the rules of tiles.cpp. Vectors run
// along an ensemble, across its samples.
#include "meshla/sunway/tiles.hpp"
#include "node_kernels/sunway/emulator/core.hpp"

namespace meshla::sunway {
namespace {

/// For each vector: two loads, or the four parts of a complex multiply-add.
template <Scalar T>
constexpr double multiply_add_cycles = Complex<T> ? 4 : 2;

template <Scalar T>
bool is_ensemble(const Local<T>& x, Index samples) {
  return x.cols() == 1 && x.rows() % samples == 0;
}

template <Scalar T>
bool are_coefficients(PerSample<T> alpha, PerSample<T> beta) {
  return alpha.size() == beta.size() &&
         std::count(ensemble_widths.begin(), ensemble_widths.end(), std::ssize(alpha)) > 0;
}

bool all_below(View<const TileIndex> indices, Index limit) {
  int largest = -1;
#pragma omp simd reduction(max : largest)
  for (Index i = 0; i < indices.size(); ++i) largest = std::max<int>(largest, indices.data()[i]);
  return indices.contiguous() && largest < limit;
}

template <Scalar T>
void add_rows(Index samples, const TileIndex* rows, View<const TileIndex> columns, const T* values,
              const T* x, T* y) {
  for (Index i = 0; i < columns.cols(); ++i) {
    T* const sums = y + rows[i] * samples;
    if (samples == 1) {
      T sum = *sums;
      for (Index k = 0; k < columns.rows(); ++k) sum += *values++ * x[columns(k, i)];
      *sums = sum;
      continue;
    }
    for (Index k = 0; k < columns.rows(); ++k, values += samples) {
      const T* const factors = x + columns(k, i) * samples;
#pragma omp simd
      for (Index s = 0; s < samples; ++s) sums[s] += values[s] * factors[s];
    }
  }
}

}  // namespace

template <Scalar T>
void Tiles<T>::update(PerSample<T> alpha, Tile weights, Tile x, PerSample<T> beta, Tile y,
                      Where where) {
  const Index samples = std::ssize(alpha);
  const auto matches = [&](Tile other) { return other.cols() == 1 && other.rows() == y.rows(); };
  check_shapes(are_coefficients(alpha, beta) && is_ensemble(y, samples) && matches(x) &&
                   (weights.empty() || matches(weights)),
               "update", where);
  if (y.empty()) return;
  const Update<T> update{alpha, read(x, where).data(), beta, write(y, where).data(),
                         weights.empty() ? nullptr : read(weights, where).data()};
  host_.sparse_kernels<T>().sweep({y.rows() / samples, samples}, {&update, 1}, {}, nullptr);
  // Two products, and a choice after each for the samples that are masked.
  charge(pass(y, (weights.empty() ? 2 : 3) * multiply_add_cycles<T> / 2 + 2));
}

template <Scalar T>
void Tiles<T>::combine(PerSample<T> alpha, Tile a, Tile x, PerSample<T> beta, Tile y, Where where) {
  const Index samples = std::ssize(alpha);
  check_shapes(are_coefficients(alpha, beta) && is_ensemble(y, samples) && a.rows() == y.rows() &&
                   x.cols() == 1 && x.rows() == a.cols() * samples,
               "combine", where);
  if (y.empty()) return;
  host_.sparse_kernels<T>().combine({y.rows() / samples, samples}, alpha, read(a, where),
                                    read(x, where).data(), beta, write(y, where).data());
  charge(vectors(a.rows(), a.cols() + 2) * multiply_add_cycles<T>);
}

template <Scalar T>
void Tiles<T>::inner_products(PerSample<T> alpha, Tile a, Tile x, PerSample<T> beta, Tile y,
                              Where where) {
  const Index samples = std::ssize(alpha);
  check_shapes(are_coefficients(alpha, beta) && is_ensemble(x, samples) && a.rows() == x.rows() &&
                   y.cols() == 1 && y.rows() == a.cols() * samples,
               "inner_products", where);
  if (y.empty()) return;
  host_.sparse_kernels<T>().inner_products({x.rows() / samples, samples}, alpha, read(a, where),
                                           read(x, where).data(), beta, write(y, where).data());
  const Model& model = cpe_.core_.group().model;
  charge(vectors(a.rows() + 2 * samples, a.cols()) * multiply_add_cycles<T> +
         (samples < model.lanes ? a.cols() * model.lane_reduction_cycles : 0));
}

template <Scalar T>
void Tiles<T>::add_sparse_product(Index samples, const EqualRows<T>& a, Tile x, Tile y,
                                  Where where) {
  const View<const TileIndex> rows = read(a.rows, where);
  const View<const TileIndex> columns = read(a.columns, where);
  check_shapes(samples > 0 && is_ensemble(x, samples) && is_ensemble(y, samples) &&
                   rows.size() == columns.cols() && a.values.cols() == 1 &&
                   a.values.rows() == columns.size() * samples &&
                   all_below(rows, y.rows() / samples) && all_below(columns, x.rows() / samples),
               "add_sparse_product", where);
  add_rows(samples, rows.data(), columns, read(a.values, where).data(), read(x, where).data(),
           write(y, where).data());
  // There is no gather: each entry, and each row's sum, is reached through its own index.
  charge((columns.size() + rows.size()) *
         (cpe_.core_.group().model.scalar_cycles + vectors(samples, 1) * multiply_add_cycles<T>));
}

#define MESHLA_INSTANTIATE(T)                                                                  \
  template void Tiles<T>::update(PerSample<T>, Tile, Tile, PerSample<T>, Tile, Where);         \
  template void Tiles<T>::combine(PerSample<T>, Tile, Tile, PerSample<T>, Tile, Where);        \
  template void Tiles<T>::inner_products(PerSample<T>, Tile, Tile, PerSample<T>, Tile, Where); \
  template void Tiles<T>::add_sparse_product(Index, const EqualRows<T>&, Tile, Tile, Where);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

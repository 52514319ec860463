#include "dist/krylov/survey.hpp"

#include "dist/io/position_random.hpp"
#include "dist/solver/largest.hpp"
#include "src/fail.hpp"
#include "src/magnitude.hpp"

namespace meshla {

std::string name_of_sample(Index sample, Index samples) {
  return samples == 1 ? "the matrix" : fmt::format("matrix {} of {}", sample + 1, samples);
}

template <Scalar T>
void with_diagonal_block(
    const SparseState<T>& a,
    const Given<std::function<void(const Pattern&, std::span<const T>)>>& use) {
  const Placement& placement = a.placement();
  if (placement.by_rows()) {
    return a.grid().all_or_none([&] { use(a.pattern().inner.view(), a.values().inner); });
  }
  Array<Index> rows;
  Array<Index> columns;
  Array<T> values;
  a.grid().all_or_none([&] {
    a.for_each_entry([&](Index row, Index col, const T* entry) {
      if (placement.rows().owner(row) != placement.rows().owner(col)) return;
      rows.push_back(row);
      columns.push_back(col);
      values.insert(values.end(), entry, entry + a.width());
    });
  });
  SparseState<T> blocks(Placement(a.grid(), placement.rows(), placement.rows().size(), {}), rows,
                        columns, a.width(), Unsorted{});
  blocks.store(values);
  with_diagonal_block(blocks, use);
}

template <Scalar T>
Survey<T>::Survey(SparseState<T>& a, Space<T>& space)
    : norm(space.width()),
      zero_diagonals(space.width()),
      other_than_positive(space.width()),
      not_dominant(space.width()) {
  const Index width = space.width();
  const Index size = space.shape().size();
  const View<T> work = space.vectors(3);
  Backend& backend = a.grid().backend();
  backend.queue().kernels<T>().fill(1, work.col_block({0, 1}), {});
  a.product().multiply_magnitudes(a.values(), work.column(0), work.column(1));

  with_diagonal_block(a, [&](const Pattern& block, std::span<const T> values) {
    Array<T> spare;
    const T* const sums = on_host(backend, work.column(1), size, spare);
    diagonal.resize(size);
    for (Index i = 0; i < block.rows(); ++i) {
      const auto end = block.columns.begin() + block.starts[i + 1];
      const auto found = std::lower_bound(block.columns.begin() + block.starts[i], end, i);
      const bool stored = found != end && *found == i;
      for (Index s = 0; s < width; ++s) {
        const T entry = stored ? values[(found - block.columns.begin()) * width + s] : T{};
        const Real<T> sum = std::real(sums[i * width + s]);
        diagonal[i * width + s] = entry;
        norm[s] = larger(norm[s], sum);
        zero_diagonals[s] += entry == T{};
        other_than_positive[s] += !(std::real(entry) > 0);
        not_dominant[s] += 2.001 * magnitude(entry) < sum;
      }
    }
  });
  const Communicator& ranks = a.grid().state().all();
  keep_largest(ranks, norm);
  for (Index s = 0; s < a.samples(); ++s) {
    require(std::isfinite(norm[s]), "{} has an entry that is NaN or overflows",
            name_of_sample(s, a.samples()));
  }
  for (Each<Index>* counts : {&zero_diagonals, &other_than_positive, &not_dominant}) {
    ranks.all_reduce(Reduce::sum, std::span(*counts));
  }
}

template <Scalar T>
Each<bool> seems_hermitian(SparseState<T>& a, Space<T>& space) {
  const View<T> work = space.vectors(3);
  T* const image = work.column(2);
  const Index width = space.width();
  a.grid().all_or_none([&] {
    Array<T> entries(work.rows());
    const Index first = a.placement().own_rows().begin;
    for (const Index j : {0, 1}) {
      for (Index i = 0; i < space.shape().rows; ++i) {
        std::fill_n(&entries[i * width], width, random_entry<T>(0, first + i, j));
      }
      a.grid().backend().queue().upload({entries.data(), work.rows(), 1},
                                        work.col_block({j, j + 1}));
    }
  });
  const Each<T> one_way =
      space.multiply_and_dot(a.product(), work.column(0), image, work.column(1));
  const Each<T> other_way =
      space.multiply_and_dot(a.product(), work.column(1), image, work.column(0));
  const Each<double> size = space.norm(LineNorm::two, image);
  return space.each([&](Index s) {
    return std::abs(one_way[s] - conjugate(other_way[s])) <= std::sqrt(epsilon<T>) * size[s];
  });
}

#define MESHLA_INSTANTIATE(T)                                      \
  template struct Survey<T>;                                       \
  template Each<bool> seems_hermitian(SparseState<T>&, Space<T>&); \
  template decltype(with_diagonal_block<T>) with_diagonal_block<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#pragma once

#include <cmath>
#include <vector>

#include "apps/scalapack/request.hpp"
#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

namespace meshla::scalapack {

// Fortran passes everything by address, as C++ passes a reference.
using Int = const int&;
using Char = const char&;
using Desc = const int*;

/// A submatrix of the caller's array, as a matrix. If the backend cannot reach host memory it works
/// on a copy, which goes back at the end unless the array is const.
template <class Entry, Scalar T = std::remove_const_t<Entry>>
class Operand : public MatrixRef<T> {
 public:
  Operand(const Grid& grid, const Submatrix& sub, Entry* array)
      : MatrixRef<T>(grid, sub.rows.axis, sub.cols.axis, in_array(sub, array)),
        callers_(this->local()) {
    if (grid.backend().host_accessible()) return;
    copy_ = grid.backend().allocate(static_cast<std::size_t>(callers_.size()) * sizeof(T));
    const View<T> copy(reinterpret_cast<T*>(copy_.get()), callers_.rows(), callers_.cols());
    grid.backend().queue().upload(callers_, copy);
    MatrixRef<T>::operator=({grid, sub.rows.axis, sub.cols.axis, copy});
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  ~Operand() {
    if (copy_ && !std::is_const_v<Entry>)
      this->grid().backend().queue().download(this->local(), callers_);
  }

 private:
  static View<T> in_array(const Submatrix& sub, Entry* array) {
    const Range rows{sub.rows.first_local, sub.rows.first_local + sub.rows.axis.local_size()};
    const Range cols{sub.cols.first_local, sub.cols.first_local + sub.cols.axis.local_size()};
    return View<T>(const_cast<T*>(array), rows.end, cols.end, sub.ld).block(rows, cols);
  }

  View<T> callers_;
  Memory copy_;
};

template <class Entry>
Operand(const Grid&, const Submatrix&, Entry*) -> Operand<Entry>;

/// IPIV and TAU have a value for each step, stored beside its row or its column on all ranks that
/// hold a part of that. Calls visit(step, place in the array) for this rank's.
template <class Visit>
void for_each_own_step(const Extent& beside, Index steps, Visit visit) {
  const IndexMap map = beside.axis.map();
  for (Index local = 0; local < map.count_below(steps); ++local) {
    visit(map.global(local), beside.first_local + local);
  }
}

/// Gives every rank the values of all steps, each from the rank that has its diagonal entry.
template <class Value, class Stored>
std::vector<Value> collect_steps(const Grid& grid, const Extent& beside, const Extent& across,
                                 Index steps, const Stored* array) {
  std::vector<Value> values(static_cast<std::size_t>(steps));
  for_each_own_step(beside, steps, [&](Index step, Index place) {
    if (across.axis.owner(step) == across.axis.self()) values[step] = array[place];
  });
  grid.state().all().all_reduce(Reduce::sum, std::span(values));
  return values;
}

/// WORK(1), which must not round down: callers pass it back as LWORK.
template <Scalar T>
T workspace_size(Index size) {
  const auto nearest = static_cast<Real<T>>(size);
  return static_cast<Index>(nearest) >= size ? nearest : std::nextafter(nearest, 2 * nearest);
}

inline int as_info(std::optional<Index> column) {
  return column ? static_cast<int>(*column + 1) : 0;
}

/// NUMROC for the first process: no process has more of `size` indices.
inline Index largest_share(Index size, Index block, Index processes) {
  return Axis(size, block, 0, {Over::grid_rows, static_cast<int>(processes), 0}).local_size();
}

}  // namespace meshla::scalapack

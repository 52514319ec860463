#pragma once

#include <complex>
#include <vector>

#include "dist/grid_state.hpp"
#include "meshla/matrix.hpp"

// Real factors serve a complex right-hand side as its real columns followed by its imaginary ones.
namespace meshla::service {

template <class R>
Matrix<R> split_parts(const ConstMatrixRef<std::complex<R>>& z) {
  const Grid& grid = z.grid();
  Lane& lane = grid.state().lane();
  Matrix<R> both(grid, z.rows(), 2 * z.cols(), layout_of(z));
  const Matrix<R> part(grid, z.rows(), z.cols(), layout_of(z));
  for (const Index half : {0, 1}) {
    grid.all_or_none([&] {
      const std::vector<std::complex<R>> entries = lane.download(z.local());
      std::vector<R> values;
      values.reserve(entries.size());
      for (const auto& entry : entries) values.push_back(half == 0 ? entry.real() : entry.imag());
      lane.queue.upload({values.data(), z.local().rows(), z.local().cols()}, part.local());
    });
    redistribute(part, both.col_block({half * z.cols(), (half + 1) * z.cols()}));
  }
  return both;
}

template <class R>
Matrix<std::complex<R>> join_parts(const ConstMatrixRef<R>& both) {
  const Grid& grid = both.grid();
  Lane& lane = grid.state().lane();
  const Index cols = both.cols() / 2;
  Matrix<std::complex<R>> z(grid, both.rows(), cols, layout_of(both));
  const Matrix<R> real(grid, both.rows(), cols, layout_of(z));
  const Matrix<R> imaginary(grid, both.rows(), cols, layout_of(z));
  redistribute(both.col_block({0, cols}), real);
  redistribute(both.col_block({cols, 2 * cols}), imaginary);
  grid.all_or_none([&] {
    const std::vector<R> x = lane.download(real.local());
    const std::vector<R> y = lane.download(imaginary.local());
    std::vector<std::complex<R>> entries(x.size());
    for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = {x[i], y[i]};
    lane.queue.upload({entries.data(), z.local().rows(), z.local().cols()}, z.local());
  });
  return z;
}

}  // namespace meshla::service

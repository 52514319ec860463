#include "apps/bench/sparse_input.hpp"

#include <numeric>

#include "dist/io/generator.hpp"
#include "dist/sparse/state.hpp"
#include "src/fail.hpp"

namespace meshla::bench {
namespace {

void drop_columns_from(Index end, Rows<double>& rows) {
  Index kept = 0;
  for (Index i = 0, k = 0; i < rows.rows(); rows.starts[++i] = kept) {
    for (; k < rows.starts[i + 1]; ++k) {
      rows.columns[kept] = rows.columns[k];
      rows.values[kept] = rows.values[k];
      if (rows.columns[k] < end) ++kept;
    }
  }
  rows.columns.resize(kept);
  rows.values.resize(kept);
}

Rows<double> rows_of(const SparseMatrix<double>& a) {
  const Range own = a.row_partition().rows_of(a.grid().rank());
  std::vector<std::tuple<Index, Index, double>> entries;
  a.state().for_each_entry(
      [&](Index row, Index col, const double* value) { entries.emplace_back(row, col, *value); });
  std::sort(entries.begin(), entries.end());
  Rows<double> rows;
  for (const auto& [row, col, value] : entries) {
    while (own.begin + rows.rows() < row) rows.end_row();
    rows.add(col, value);
  }
  while (rows.rows() < own.size()) rows.end_row();
  return rows;
}

}  // namespace

SparseInput::SparseInput(const Grid& grid, const std::string& source, Index order) : name(source) {
  const auto generator = io::Generator::parse(source);
  if (generator && generator->kind == io::Generator::Kind::sparse) {
    rows = cols = order != 0 ? order : generator->rows;
    if (rows != generator->rows) name += fmt::format(" cut to {}", rows);
    // The input is held beside meshla's copies.
    require_sparse_memory(grid, rows, cols, 2.0 * generator->sparse.entries(), sizeof(double));
    // Cut between the blocks of a matrix that has any.
    const Range fours = Partition::even(ceil_div(rows, 4), grid.size()).rows_of(grid.rank());
    first_row = std::min(rows, 4 * fours.begin);
    grid.all_or_none([&] {
      own = generator->sparse.rows<double>({first_row, std::min(rows, 4 * fours.end)});
      if (rows != generator->rows) drop_columns_from(cols, own);
    });
  } else {
    const SparseMatrix<double> a = read_sparse_matrix<double>(grid, source);
    rows = a.rows();
    cols = a.cols();
    first_row = a.row_partition().rows_of(grid.rank()).begin;
    grid.all_or_none([&] { own = rows_of(a); });
  }
  entries = grid.state().all().all_reduced(Reduce::sum, own.starts.back());
  require(entries > 0, "{} has no entries", source);
}

}  // namespace meshla::bench

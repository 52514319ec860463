#include "dist/io/coordinates.hpp"
#include "dist/io/generator.hpp"
#include "dist/io/naming.hpp"
#include "dist/io/read.hpp"
#include "dist/sparse/buffer.hpp"
#include "dist/sparse/dense.hpp"
#include "dist/sparse/limits.hpp"
#include "dist/sparse/row_sorter.hpp"
#include "src/magnitude.hpp"

namespace meshla {
namespace io {
namespace {

/// A source's rows, shared out evenly.
template <Scalar T>
struct Contents {
  Index rows;
  Index cols;
  Rows<T> own;
};

/// Sums the repeats in a row. The line of a mirror image is negative, which saves a fifth of the
/// memory that waiting entries take.
template <Scalar T>
void merge_row(Index row, std::span<const formats::Entry<T>> entries, Rows<T>& own,
               Collisions& collisions) {
  Index column = -1;
  bool stored = false;
  for (const formats::Entry<T>& entry : entries) {
    if (entry.col != column) {
      own.add(column = entry.col, entry.value);
      stored = false;
    } else if (!is_finite(own.values.back() += entry.value)) {
      collisions.overflow(std::abs(entry.line), row, column);
    }
    if (entry.line < 0 && stored) collisions.both_triangles(-entry.line, row, column);
    stored = stored || entry.line > 0;
  }
  own.end_row();
}

template <Scalar T>
Contents<T> read_contents(SharedReader& reader, const Grid& grid) {
  const MatrixDescription about = describe(reader.header());
  if (!about.sparse_entries) {
    return {about.rows, about.cols, nonzero_rows<T>(read_dense<T>(reader, grid, {}))};
  }
  require_field<T>(reader.header());
  require_sparse_memory(grid, about.rows, about.cols, static_cast<double>(*about.sparse_entries),
                        sizeof(T));
  const Partition partition = Partition::even(about.rows, grid.size());
  const Range range = partition.rows_of(grid.rank());
  const auto locate = [&](Index row, Index col) {
    const int rank = partition.owner(row);
    return Address{rank, row - partition.rows_of(rank).begin, col};
  };
  RowSorter<formats::Entry<T>> sorter(range.size(), *about.sparse_entries / grid.size());
  deal_coordinates<T>(reader, grid.state(), locate, [&](std::span<const LocalEntry<T>> entries) {
    grid.all_or_none([&] {
      for (const LocalEntry<T>& entry : entries) {
        sorter.add(
            {entry.row, entry.col, entry.is_mirror_image ? -entry.line : entry.line, entry.value});
      }
    });
  });

  Rows<T> own;
  Collisions collisions;
  collisions.agree(grid.state(), [&] {
    own.starts.reserve(range.size() + 1);
    own.reserve(sorter.size());
    sorter.drain([&](std::span<const formats::Entry<T>> entries) {
      merge_row(range.begin + own.rows(), entries, own, collisions);
    });
  });
  reader.finish();
  return {about.rows, about.cols, std::move(own)};
}

template <Scalar T>
Contents<T> read_contents(const Grid& grid, const std::string& source) {
  const auto generator = naming(source, [&] { return Generator::parse(source); });
  if (generator && generator->kind != Generator::Kind::sparse) {
    return {generator->rows, generator->cols, nonzero_rows<T>(read_matrix<T>(grid, source))};
  }
  return naming(source, [&] {
    if (!generator) {
      SharedReader reader(grid.state(), source);
      return read_contents<T>(reader, grid);
    }
    const Index order = generator->rows;
    require_sparse_memory(grid, order, order, static_cast<double>(generator->sparse.entries()),
                          sizeof(T));
    Contents<T> contents{order, order, {}};
    const Range range = Partition::even(order, grid.size()).rows_of(grid.rank());
    grid.all_or_none([&] { contents.own = generator->sparse.template rows<T>(range); });
    return contents;
  });
}

template <Scalar T>
void require_same_pattern(const Grid& grid, const Contents<T>& a, const Contents<T>& first,
                          const std::string& first_name) {
  require(a.rows == first.rows && a.cols == first.cols, "it is {} x {}, but {:?} is {} x {}",
          a.rows, a.cols, first_name, first.rows, first.cols);
  grid.all_or_none([&] {
    const Index offset = Partition::even(a.rows, grid.size()).rows_of(grid.rank()).begin;
    for (Index i = 0; i < a.own.rows(); ++i) {
      const auto at = [](const Rows<T>& rows, Index row) {
        return rows.columns.begin() + rows.starts[row];
      };
      require(std::equal(at(a.own, i), at(a.own, i + 1), at(first.own, i), at(first.own, i + 1)),
              "row {} has entries in other columns than in {:?}; the matrices of an ensemble must "
              "share a pattern, so store their zeros as coordinates too",
              offset + i + 1, first_name);
    }
  });
}

}  // namespace

template <Scalar T>
SparseMatrix<T> read_sparse(SharedReader& reader, const Grid& grid,
                            const std::optional<Layout>& block_cyclic) {
  Contents<T> contents = read_contents<T>(reader, grid);
  return adopt_rows(grid, contents.cols, std::move(contents.own), {.block_cyclic = block_cyclic});
}

}  // namespace io

template <Scalar T>
SparseMatrix<T> read_sparse_matrix(const Grid& grid, const std::string& source,
                                   const std::optional<Layout>& block_cyclic) {
  return read_ensemble<T>(grid, std::span(&source, 1), block_cyclic);
}

template <Scalar T>
SparseMatrix<T> read_ensemble(const Grid& grid, std::span<const std::string> sources,
                              const std::optional<Layout>& block_cyclic,
                              const std::string& pattern_source) {
  const Index samples = std::ssize(sources);
  require_samples(samples);
  io::Contents<T> all = io::read_contents<T>(grid, sources[0]);
  if (!pattern_source.empty() && pattern_source != sources[0]) {
    const io::Contents<T> model = io::read_contents<T>(grid, pattern_source);
    io::naming(sources[0], [&] { io::require_same_pattern(grid, all, model, pattern_source); });
  }
  if (samples > 1) {
    const auto entries = static_cast<double>(all.own.values.size());
    require_sparse_memory(grid, all.rows, all.cols,
                          grid.state().all().all_reduced(Reduce::sum, entries),
                          padded_width(samples) * Index{sizeof(T)});
    Array<T> values;
    grid.all_or_none([&] { values.resize(all.own.values.size() * samples); });
    const auto put = [&](const Array<T>& sample, Index s) {
      for (std::size_t k = 0; k < sample.size(); ++k) values[k * samples + s] = sample[k];
    };
    put(all.own.values, 0);
    for (Index s = 1; s < samples; ++s) {
      const io::Contents<T> next = io::read_contents<T>(grid, sources[s]);
      io::naming(sources[s], [&] { io::require_same_pattern(grid, next, all, sources[0]); });
      put(next.own.values, s);
    }
    all.own.values = std::move(values);
  }
  return adopt_rows(grid, all.cols, std::move(all.own), {samples, block_cyclic});
}

#define MESHLA_INSTANTIATE(T)                                     \
  template decltype(io::read_sparse<T>) io::read_sparse<T>;       \
  template decltype(read_sparse_matrix<T>) read_sparse_matrix<T>; \
  template decltype(read_ensemble<T>) read_ensemble<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

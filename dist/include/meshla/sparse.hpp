#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "meshla/vector.hpp"

namespace meshla {

/// Some rows of a sparse matrix in CSR form, with global columns in any order. Repeats are summed.
template <Scalar T>
struct SparseRows {
  /// One more than there are rows, from 0.
  std::span<const Index> starts;
  std::span<const Index> columns;
  /// The samples of each entry lie side by side.
  std::span<const T> values;
};

/// Entries from anywhere in a sparse matrix. Repeats, on any ranks, are summed.
template <Scalar T>
struct Triplets {
  std::span<const Index> rows;
  std::span<const Index> columns;
  /// The samples of each entry lie side by side.
  std::span<const T> values;
};

/// Must be the same on all ranks.
struct SparseOptions {
  /// Above 1, the matrix is an ensemble: that many matrices with one pattern.
  Index samples = 1;
  /// Deals the entries out in ScaLAPACK's 2D block-cyclic layout. Without it, whatever the grid's
  /// shape, each entry is on the rank that has its row of y.
  std::optional<Layout> block_cyclic{};
};

template <Scalar T>
class SparseState;

/// A distributed sparse matrix, analysed once for products. Copies share one matrix.
template <Scalar T>
class SparseMatrix {
 public:
  /// Each rank gives the rows that follow those of the rank before, and keeps them.
  static SparseMatrix from_rows(const Grid& grid, Index cols, const SparseRows<T>& own,
                                const SparseOptions& options = {});

  /// Each rank gives any entries. The rows are then shared out so that the entries are balanced.
  static SparseMatrix from_triplets(const Grid& grid, Index rows, Index cols,
                                    const Triplets<T>& own, const SparseOptions& options = {});

  /// New values for the entries that this rank gave to one of those two, in the same order. The
  /// analysis is kept.
  void set_values(std::span<const T> values);

  const Grid& grid() const;
  Index rows() const { return row_partition().size(); }
  Index cols() const { return col_partition().size(); }
  /// On all ranks together, without repeats.
  Index entries() const;
  Index samples() const;
  /// On this rank, in host and backend memory.
  double bytes_held() const;

  /// Those of y and x in y = A x. They are equal if the matrix is square.
  const Partition& row_partition() const;
  const Partition& col_partition() const;
  Vector<T> make_x() const { return {grid(), col_partition(), samples()}; }
  Vector<T> make_y() const { return {grid(), row_partition(), samples()}; }

  /// One of the samples, with its zeros.
  Matrix<T> to_dense(const Layout& layout = {}, Index sample = 0) const;

  /// For the library's own use.
  explicit SparseMatrix(std::shared_ptr<SparseState<T>> state) : state_(std::move(state)) {}
  SparseState<T>& state() const { return *state_; }

 private:
  std::shared_ptr<SparseState<T>> state_;
};

/// y = alpha A x + beta y, in each sample. If beta is zero, y is not read.
template <Scalar T>
void multiply(Given<T> alpha, const SparseMatrix<T>& a, const Vector<T>& x, Given<T> beta,
              Vector<T>& y);

/// Reads any source that read_matrix does, with the entries balanced over the ranks. Zeros of a
/// file without coordinates are left out.
template <Scalar T>
SparseMatrix<T> read_sparse_matrix(const Grid& grid, const std::string& source,
                                   const std::optional<Layout>& block_cyclic = {});

/// One sample from each of up to `most_samples` sources, which must share a pattern. Where they
/// are one batch of many, `pattern_source` can name a source that has the pattern of all.
template <Scalar T>
SparseMatrix<T> read_ensemble(const Grid& grid, std::span<const std::string> sources,
                              const std::optional<Layout>& block_cyclic = {},
                              const std::string& pattern_source = {});

}  // namespace meshla

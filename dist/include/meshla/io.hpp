#pragma once

#include <mpi.h>

#include <optional>
#include <string>

#include "meshla/matrix.hpp"

// A source is the path of a Matrix Market (.mtx, .mtx.gz) or NumPy (.npy) file, or a generator such
// as "random:4096"; docs/files.md has the details. Only rank 0 has to see a file, which moves in
// bounded pieces. A bad source is an input error whose message names the file, the line and the
// cause.
namespace meshla {

struct MatrixDescription {
  Index rows = 0;
  Index cols = 0;
  /// False for a generator, which serves every scalar type.
  bool is_complex = false;
  /// A NumPy array with one dimension, which is read as one column.
  bool one_dimensional = false;
  /// About how many entries are stored, for a file with coordinates or a sparse generator.
  std::optional<Index> sparse_entries{};
};

/// Reads only the header, so that the grid and the scalar type can be chosen to suit. Collective.
MatrixDescription describe_matrix(MPI_Comm comm, const std::string& source);

/// Real entries may be read as complex ones, but not the reverse. Entries must be finite in T.
template <Scalar T>
Matrix<T> read_matrix(const Grid& grid, const std::string& source, const Layout& layout = {});

struct WriteOptions {
  /// Makes a single column a NumPy array with one dimension. Has no effect otherwise.
  bool one_dimensional = false;
};

/// Picks the format by the extension of `path` and writes every digit. The file appears, or is
/// replaced, only once it is complete. A full disk is a resource error.
template <Scalar T>
void write_matrix(const ConstMatrixRef<T>& a, const std::string& path,
                  const WriteOptions& options = {});

/// Throws now what write_matrix would throw on opening `path`, and leaves no trace. Collective.
void check_writable(MPI_Comm comm, const std::string& path);

}  // namespace meshla

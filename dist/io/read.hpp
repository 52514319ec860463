#pragma once

#include "dist/io/shared_reader.hpp"
#include "dist/sparse/rows.hpp"
#include "meshla/io.hpp"
#include "src/fail.hpp"

namespace meshla::io {

/// Of a file. Collective.
formats::Header read_header(MPI_Comm comm, const std::string& path);
MatrixDescription describe(const formats::Header& header);

/// These read the rest of the file, as read_matrix and read_sparse_matrix do.
template <Scalar T>
Matrix<T> read_dense(SharedReader& reader, const Grid& grid, const Layout& layout);
template <Scalar T>
SparseMatrix<T> read_sparse(SharedReader& reader, const Grid& grid,
                            const std::optional<Layout>& block_cyclic);

template <Scalar T>
void require_field(const formats::Header& header) {
  require(Complex<T> || header.field != formats::Field::complex,
          "its entries are complex, so it cannot be read as a real matrix");
}

/// These two read all entries into `a`, which has the size in the header and is all zeros.
template <Scalar T>
void read_array(SharedReader& reader, const MatrixRef<T>& a);

/// Repeats are summed in the order of the file, whatever the grid.
template <Scalar T>
void read_coordinates(SharedReader& reader, const MatrixRef<T>& a);

}  // namespace meshla::io

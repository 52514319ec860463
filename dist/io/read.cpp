#include "dist/io/read.hpp"

#include "dist/grid_state.hpp"
#include "dist/io/generator.hpp"
#include "dist/io/naming.hpp"
#include "dist/sparse/dense.hpp"
#include "meshla/generators.hpp"

namespace meshla {

formats::Header io::read_header(MPI_Comm comm, const std::string& path) {
  const Communicator own = Communicator::duplicate(comm);
  formats::Header header;
  own.on_root([&] { header = formats::Reader::open(formats::InputStream::open(path))->header(); });
  own.broadcast(std::span(&header, 1), 0);
  return header;
}

MatrixDescription io::describe(const formats::Header& header) {
  MatrixDescription description{header.rows, header.cols, header.field == formats::Field::complex,
                                header.one_dimensional};
  if (header.storage == formats::Storage::coordinates) {
    description.sparse_entries =
        header.entries * (header.symmetry == formats::Symmetry::general ? 1 : 2);
  }
  return description;
}

template <Scalar T>
Matrix<T> io::read_dense(SharedReader& reader, const Grid& grid, const Layout& layout) {
  const formats::Header& header = reader.header();
  require_field<T>(header);
  Matrix<T> a(grid, header.rows, header.cols, layout);
  if (header.storage == formats::Storage::coordinates) {
    read_coordinates(reader, a);
  } else {
    read_array(reader, a);
  }
  reader.finish();
  return a;
}

MatrixDescription describe_matrix(MPI_Comm comm, const std::string& source) {
  return io::naming(source, [&]() -> MatrixDescription {
    if (const auto generator = io::Generator::parse(source)) {
      const bool sparse = generator->kind == io::Generator::Kind::sparse;
      return {.rows = generator->rows,
              .cols = generator->cols,
              .sparse_entries = sparse ? std::optional(generator->sparse.entries()) : std::nullopt};
    }
    return io::describe(io::read_header(comm, source));
  });
}

template <Scalar T>
Matrix<T> read_matrix(const Grid& grid, const std::string& source, const Layout& layout) {
  return io::naming(source, [&] {
    const auto generator = io::Generator::parse(source);
    if (!generator) {
      io::SharedReader reader(grid.state(), source);
      return io::read_dense<T>(reader, grid, layout);
    }
    Matrix<T> a(grid, generator->rows, generator->cols, layout);
    switch (generator->kind) {
      case io::Generator::Kind::random:
        fill_random(a);
        break;
      case io::Generator::Kind::spd:
        fill_spd(a);
        break;
      case io::Generator::Kind::sparse:
        copy_entries(read_sparse_matrix<T>(grid, source), 0, a);
    }
    return a;
  });
}

#define MESHLA_INSTANTIATE(T)                                                   \
  template Matrix<T> io::read_dense(SharedReader&, const Grid&, const Layout&); \
  template Matrix<T> read_matrix(const Grid&, const std::string&, const Layout&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/io/read.hpp"

#include "dist/grid_state.hpp"
#include "dist/io/generator.hpp"
#include "dist/io/naming.hpp"
#include "dist/io/on_root.hpp"
#include "meshla/io.hpp"

namespace meshla {
namespace {

template <Scalar T>
Matrix<T> read_file(const Grid& grid, const std::string& path, const Layout& layout) {
  io::SharedReader reader(grid.state(), [&] { return formats::InputStream::open(path); });
  const formats::Header& header = reader.header();
  require(Complex<T> || header.field != formats::Field::complex,
          "its entries are complex, so it cannot be read as a real matrix");
  Matrix<T> a(grid, header.rows, header.cols, layout);
  if (header.storage == formats::Storage::coordinates) {
    io::read_coordinates(reader, a);
  } else {
    io::read_array(reader, a);
  }
  reader.finish();
  return a;
}

}  // namespace

MatrixDescription describe_matrix(MPI_Comm comm, const std::string& source) {
  return io::naming(source, [&]() -> MatrixDescription {
    if (const auto generator = io::Generator::parse(source)) {
      return {generator->rows, generator->cols};
    }
    const Communicator own = Communicator::duplicate(comm);
    formats::Header header;
    io::on_root(
        own, [&] { header = formats::Reader::open(formats::InputStream::open(source))->header(); });
    own.broadcast(std::span(&header, 1), 0);
    return {header.rows, header.cols, header.field == formats::Field::complex,
            header.one_dimensional};
  });
}

template <Scalar T>
Matrix<T> read_matrix(const Grid& grid, const std::string& source, const Layout& layout) {
  return io::naming(source, [&] {
    const auto generator = io::Generator::parse(source);
    if (!generator) return read_file<T>(grid, source, layout);
    Matrix<T> a(grid, generator->rows, generator->cols, layout);
    generator->fill(a);
    return a;
  });
}

#define MESHLA_INSTANTIATE(T) \
  template Matrix<T> read_matrix(const Grid&, const std::string&, const Layout&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

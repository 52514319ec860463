#include "dist/io/assembler.hpp"
#include "dist/io/read.hpp"

namespace meshla::io {
namespace {

/// Finds where indices live. It remembers the last block, since files tend to be sorted.
class Locator {
 public:
  struct Place {
    int process;
    Index local;
  };

  explicit Locator(const Axis& axis) : axis_(axis) {}

  Place operator()(Index global) {
    if (global < known_.begin || global >= known_.end) {
      const Index end = axis_.block_end(global);
      known_ = {axis_.processes() == 1 ? 0 : global, end};
      first_ = {axis_.owner(known_.begin), axis_.local_index(known_.begin)};
    }
    return {first_.process, first_.local + global - known_.begin};
  }

 private:
  Axis axis_;
  Range known_;
  Place first_{};
};

}  // namespace

template <Scalar T>
void read_coordinates(SharedReader& reader, const MatrixRef<T>& a) {
  const auto locate = [rows = Locator(a.row_axis()), cols = Locator(a.col_axis()),
                       grid_cols = a.grid().shape().cols](Index i, Index j) mutable {
    const Locator::Place row = rows(i);
    const Locator::Place col = cols(j);
    return Address{row.process * grid_cols + col.process, row.local, col.local};
  };
  Assembler<T> assembler(a, reader.header().symmetry);
  deal_coordinates<T>(reader, a.grid().state(), locate,
                      [&](std::span<const LocalEntry<T>> entries) { assembler.add(entries); });
  assembler.finish();
}

#define MESHLA_INSTANTIATE(T) template void read_coordinates(SharedReader&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::io

#include <vector>

#include "dist/io/assembler.hpp"
#include "dist/io/read.hpp"
#include "dist/io/rounds.hpp"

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

template <Scalar T>
using ByRank = std::vector<std::vector<LocalEntry<T>>>;

/// Sorts entries, and their mirror images, by the rank that holds them.
template <Scalar T>
void route(std::span<const formats::Entry<T>> entries, formats::Symmetry symmetry,
           const MatrixRef<T>& a, ByRank<T>& outgoing) {
  const int grid_cols = a.grid().shape().cols;
  const auto router = [&](bool is_mirror_image) {
    return [&, is_mirror_image, rows = Locator(a.row_axis()),
            cols = Locator(a.col_axis())](const formats::Entry<T>& entry) mutable {
      const Locator::Place row = rows(entry.row);
      const Locator::Place col = cols(entry.col);
      const int rank = row.process * grid_cols + col.process;
      outgoing[static_cast<std::size_t>(rank)].push_back(
          {{row.local, col.local, entry.line, entry.value}, is_mirror_image});
    };
  };
  auto send = router(false);
  auto send_mirror_image = router(true);
  for (const formats::Entry<T>& entry : entries) {
    send(entry);
    if (symmetry != formats::Symmetry::general && entry.row != entry.col) {
      send_mirror_image(
          {entry.col, entry.row, entry.line, formats::mirrored(symmetry, entry.value)});
    }
  }
}

/// Sends outgoing[r] to rank r, which gets it as incoming[sender]. Leaves `outgoing` empty.
template <Scalar T>
void exchange(const GridState& grid, ByRank<T>& outgoing, ByRank<T>& incoming) {
  const Communicator& comm = grid.all();
  const auto self = static_cast<std::size_t>(comm.rank());
  incoming[self].swap(outgoing[self]);
  std::vector<Index> counts;
  for (const auto& entries : outgoing) counts.push_back(std::ssize(entries));
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, counts.data(), 1, MPI_INT64_T, comm.handle());
  grid.all_or_none([&] {
    for (std::size_t peer = 0; peer < counts.size(); ++peer) {
      if (peer != self) incoming[peer].resize(static_cast<std::size_t>(counts[peer]));
    }
  });

  Requests requests;
  for (std::size_t peer = 0; peer < counts.size(); ++peer) {
    if (peer == self) continue;
    const auto in = std::as_writable_bytes(std::span(incoming[peer]));
    const auto out = std::as_bytes(std::span(outgoing[peer]));
    if (!in.empty()) comm.start_receive(in, static_cast<int>(peer), requests);
    if (!out.empty()) comm.start_send(out, static_cast<int>(peer), requests);
  }
  requests.wait();
  for (auto& entries : outgoing) entries.clear();
}

}  // namespace

template <Scalar T>
void read_coordinates(SharedReader& reader, const MatrixRef<T>& a) {
  const formats::Header& header = reader.header();
  const GridState& state = a.grid().state();
  // An entry with its indices is several times the size of a bare value.
  const Index per_piece = ceil_div(piece_entries(state), 4);
  const Index per_round = per_piece * worker_count(state, header.format);

  Assembler<T> assembler(a, header.symmetry);
  std::vector<formats::Entry<T>> entries;
  ByRank<T> outgoing(static_cast<std::size_t>(a.grid().size()));
  ByRank<T> incoming(outgoing.size());
  for_each_piece({0, header.entries}, per_round, [&](Range round) {
    std::vector<Index> counts;
    for_each_piece(round, per_piece, [&](Range piece) { counts.push_back(piece.size()); });
    reader.deal(counts, [&](const formats::Piece& piece) {
      entries.resize(static_cast<std::size_t>(piece.entries));
      formats::decode_entries(header, piece, std::span(entries));
      route<T>(entries, header.symmetry, a, outgoing);
    });
    exchange(state, outgoing, incoming);
    assembler.add(incoming);
  });
  assembler.finish();
}

#define MESHLA_INSTANTIATE(T) template void read_coordinates(SharedReader&, const MatrixRef<T>&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::io

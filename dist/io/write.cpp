#include "dist/io/write.hpp"

#include <optional>
#include <vector>

#include "dist/communicator.hpp"
#include "dist/io/naming.hpp"
#include "dist/io/rounds.hpp"
#include "dist/io/tile_stage.hpp"
#include "meshla/io.hpp"
#include "src/formats/encoding.hpp"
#include "src/formats/file.hpp"

namespace meshla {
namespace {

/// Bytes that several ranks encode and that rank 0 passes on. Each call is collective.
class SharedWriter {
 public:
  SharedWriter(const GridState& grid, const io::ByteSink& sink) : grid_(grid), sink_(sink) {}

  /// One round: appends what `encode`, which must not communicate, gives on each worker in turn.
  void append(int workers, const std::function<void(std::string& bytes)>& encode) {
    grid_.all_or_none([&] {
      if (comm_.rank() < workers) encode(pieces_.front());
    });
    if (workers > 1) receive_pieces(workers);
    grid_.all_or_none([&] {
      if (comm_.rank() != 0) return;
      for (const std::string& bytes : std::span(pieces_.begin(), pieces_.begin() + workers)) {
        sink_(bytes);
      }
    });
  }

 private:
  void receive_pieces(int workers) {
    const std::vector<std::size_t> sizes = comm_.all_gather(pieces_.front().size());
    grid_.all_or_none([&] {
      if (comm_.rank() != 0) return;
      pieces_.resize(static_cast<std::size_t>(workers));
      for (std::size_t k = 1; k < pieces_.size(); ++k) pieces_[k].resize(sizes[k]);
    });
    Requests requests;
    for (std::size_t k = 1; k < pieces_.size(); ++k) {
      comm_.start_receive(std::as_writable_bytes(std::span(pieces_[k])), static_cast<int>(k),
                          requests);
    }
    if (comm_.rank() != 0 && comm_.rank() < workers) {
      comm_.start_send(std::as_bytes(std::span(pieces_.front())), 0, requests);
    }
    requests.wait();
  }

  const GridState& grid_;
  const Communicator& comm_ = grid_.all();
  const io::ByteSink& sink_;
  /// This rank's bytes, and on rank 0 those of the others.
  std::vector<std::string> pieces_ = std::vector<std::string>(1);
};

}  // namespace

template <Scalar T>
void io::write_stream(const ConstMatrixRef<T>& a, const formats::Encoding& encoding,
                      const WriteOptions& options, const ByteSink& sink) {
  const GridState& state = a.grid().state();
  SharedWriter writer(state, sink);
  writer.append(1, [&](std::string& bytes) {
    bytes = encoding.header<T>(a.rows(), a.cols(), options.one_dimensional);
  });

  const io::Tiling tiling(a.rows(), a.cols(), io::piece_entries(state));
  const int workers = io::worker_count(state, encoding.format);
  io::TileStage<T> stage(a.grid(), workers, tiling.largest_size());
  for_each_piece({0, tiling.count()}, workers, [&](Range round) {
    const auto busy = static_cast<int>(round.size());
    for (int worker = 0; worker < busy; ++worker) {
      const io::Tile tile = tiling[round.begin + worker];
      stage.collect(a.block(tile.rows, tile.cols), worker);
    }
    writer.append(busy, [&](std::string& bytes) {
      const auto count = static_cast<std::size_t>(tiling[round.begin + a.grid().rank()].size());
      encoding.encode<T>(stage.values().first(count), bytes);
    });
  });
}

template <Scalar T>
void write_matrix(const ConstMatrixRef<T>& a, const std::string& path,
                  const WriteOptions& options) {
  io::naming(path, [&] {
    const formats::Encoding encoding = formats::Encoding::for_path(path);
    std::optional<formats::OutputFile> file;
    a.grid().all_or_none([&] {
      if (a.grid().rank() == 0) file.emplace(path);
    });
    io::write_stream(a, encoding, options, [&](std::string_view bytes) { file->write(bytes); });
    a.grid().all_or_none([&] {
      if (file) file->commit();
    });
  });
}

void check_writable(MPI_Comm comm, const std::string& path) {
  io::naming(path, [&] {
    formats::Encoding::for_path(path);
    Communicator::duplicate(comm).on_root([&] { const formats::OutputFile discarded(path); });
  });
}

#define MESHLA_INSTANTIATE(T)                                                        \
  template void io::write_stream(const ConstMatrixRef<T>&, const formats::Encoding&, \
                                 const WriteOptions&, const io::ByteSink&);          \
  template void write_matrix(const ConstMatrixRef<T>&, const std::string&, const WriteOptions&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include <optional>
#include <vector>

#include "dist/io/naming.hpp"
#include "dist/io/on_root.hpp"
#include "dist/io/rounds.hpp"
#include "dist/io/tile_stage.hpp"
#include "meshla/io.hpp"
#include "src/formats/encoding.hpp"
#include "src/formats/file.hpp"

namespace meshla {
namespace {

/// A file that several ranks encode and that rank 0 writes. Each call is collective.
class SharedWriter {
 public:
  SharedWriter(const GridState& grid, const std::string& path) : grid_(grid) {
    grid_.all_or_none([&] {
      if (comm_.rank() == 0) file_.emplace(path);
    });
  }

  /// One round: appends what `encode`, which must not communicate, gives on each worker in turn.
  void append(int workers, const std::function<void(std::string& bytes)>& encode) {
    grid_.all_or_none([&] {
      if (comm_.rank() < workers) encode(pieces_.front());
    });
    if (workers > 1) receive_pieces(workers);
    grid_.all_or_none([&] {
      if (!file_) return;
      for (const std::string& bytes : std::span(pieces_.begin(), pieces_.begin() + workers)) {
        file_->write(bytes);
      }
    });
  }

  void commit() {
    grid_.all_or_none([&] {
      if (file_) file_->commit();
    });
  }

 private:
  void receive_pieces(int workers) {
    const std::vector<std::size_t> sizes = comm_.all_gather(pieces_.front().size());
    grid_.all_or_none([&] {
      if (!file_) return;
      pieces_.resize(static_cast<std::size_t>(workers));
      for (std::size_t k = 1; k < pieces_.size(); ++k) pieces_[k].resize(sizes[k]);
    });
    Requests requests;
    for (std::size_t k = 1; k < pieces_.size(); ++k) {
      comm_.start_receive(std::as_writable_bytes(std::span(pieces_[k])), static_cast<int>(k),
                          requests);
    }
    if (!file_ && comm_.rank() < workers) {
      comm_.start_send(std::as_bytes(std::span(pieces_.front())), 0, requests);
    }
    requests.wait();
  }

  const GridState& grid_;
  const Communicator& comm_ = grid_.all();
  /// Empty except on rank 0.
  std::optional<formats::OutputFile> file_;
  /// This rank's bytes, and on rank 0 those of the others.
  std::vector<std::string> pieces_ = std::vector<std::string>(1);
};

template <Scalar T>
void write_file(const ConstMatrixRef<T>& a, const std::string& path, const WriteOptions& options) {
  const GridState& state = a.grid().state();
  const formats::Encoding encoding = formats::Encoding::for_path(path);
  SharedWriter writer(state, path);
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
  writer.commit();
}

}  // namespace

template <Scalar T>
void write_matrix(const ConstMatrixRef<T>& a, const std::string& path,
                  const WriteOptions& options) {
  io::naming(path, [&] { write_file(a, path, options); });
}

void check_writable(MPI_Comm comm, const std::string& path) {
  io::naming(path, [&] {
    formats::Encoding::for_path(path);
    io::on_root(Communicator::duplicate(comm), [&] { const formats::OutputFile discarded(path); });
  });
}

#define MESHLA_INSTANTIATE(T) \
  template void write_matrix(const ConstMatrixRef<T>&, const std::string&, const WriteOptions&);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla

#include "dist/io/write.hpp"

#include <numeric>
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

/// Takes encoded pieces to their file.
class Outlet {
 public:
  virtual ~Outlet() = default;
  /// The most pieces in a round.
  virtual int workers() const = 0;
  /// One round: appends the bytes of each of the first `busy` ranks in turn. Collective.
  virtual void append(int busy, std::string_view own) = 0;
};

/// Rank 0 passes on the bytes of all.
class Relay final : public Outlet {
 public:
  Relay(const GridState& grid, formats::Format format, io::ByteSink sink)
      : comm_(grid.all()), workers_(io::relayed_workers(grid, format)), sink_(std::move(sink)) {}

  int workers() const override { return workers_; }

  void append(int busy, std::string_view own) override {
    others_.resize(comm_.rank() == 0 ? busy - 1 : 0);
    if (busy > 1) collect(busy, own);
    comm_.on_root([&] {
      sink_(own);
      for (const std::string& bytes : others_) sink_(bytes);
    });
  }

 private:
  void collect(int busy, std::string_view own) {
    const std::vector<std::size_t> sizes = comm_.all_gather(own.size());
    comm_.on_root([&] {
      for (int rank = 1; std::string & bytes : others_) bytes.resize(sizes[rank++]);
    });
    Requests requests;
    for (int rank = 1; std::string & bytes : others_) {
      comm_.start_receive(std::as_writable_bytes(std::span(bytes)), rank++, requests);
    }
    if (comm_.rank() != 0 && comm_.rank() < busy) {
      comm_.start_send(std::as_bytes(std::span(own)), 0, requests);
    }
    requests.wait();
  }

  const Communicator& comm_;
  int workers_;
  io::ByteSink sink_;
  std::vector<std::string> others_;
};

/// Each rank writes its own bytes into the file of rank 0.
class DirectOutlet final : public Outlet {
 public:
  /// Collective.
  DirectOutlet(const Communicator& comm, const std::optional<formats::OutputFile>& file)
      : comm_(comm) {
    std::string name;
    formats::FileIdentity identity;
    comm_.on_root([&] {
      name = file->working_name();
      identity = file->identity();
    });
    comm_.broadcast(name, 0);
    comm_.broadcast(std::span(&identity, 1), 0);
    comm_.all_or_none([&] { share_ = formats::OutputShare::open(name, identity); });
    open_everywhere_ = comm_.all_reduced<Index>(Reduce::min, share_ ? 1 : 0) == 1;
  }

  bool is_open_everywhere() const { return open_everywhere_; }
  int workers() const override { return comm_.size(); }

  void append(int busy, std::string_view own) override {
    const std::vector<Index> sizes = comm_.all_gather(comm_.rank() < busy ? std::ssize(own) : 0);
    const Index position = std::accumulate(sizes.begin(), sizes.begin() + comm_.rank(), end_);
    end_ = std::accumulate(sizes.begin(), sizes.end(), end_);
    comm_.all_or_none([&] {
      if (comm_.rank() < busy) share_->write_at(position, own);
    });
  }

  void flush() const {
    comm_.all_or_none([&] { share_->flush(); });
  }

 private:
  const Communicator& comm_;
  std::unique_ptr<formats::OutputShare> share_;
  bool open_everywhere_ = false;
  Index end_ = 0;
};

template <Scalar T>
void write_pieces(const ConstMatrixRef<T>& a, const formats::Encoding& encoding,
                  const WriteOptions& options, Outlet& outlet) {
  const Grid& grid = a.grid();
  std::string bytes;
  grid.all_or_none(
      [&] { bytes = encoding.header<T>(a.rows(), a.cols(), options.one_dimensional); });
  outlet.append(1, bytes);

  const io::Tiling tiling(a.rows(), a.cols(), io::piece_entries(grid.state()));
  io::TileStage<T> stage(grid, outlet.workers(), tiling.largest_size());
  for_each_piece({0, tiling.count()}, outlet.workers(), [&](Range round) {
    const auto busy = static_cast<int>(round.size());
    for (int worker = 0; worker < busy; ++worker) {
      const io::Tile tile = tiling[round.begin + worker];
      stage.collect(a.block(tile.rows, tile.cols), worker);
    }
    grid.all_or_none([&] {
      if (grid.rank() >= busy) return;
      const auto count = static_cast<std::size_t>(tiling[round.begin + grid.rank()].size());
      encoding.encode<T>(stage.values().first(count), bytes);
    });
    outlet.append(busy, bytes);
  });
}

}  // namespace

template <Scalar T>
void io::write_stream(const ConstMatrixRef<T>& a, const formats::Encoding& encoding,
                      const WriteOptions& options, const ByteSink& sink) {
  Relay relay(a.grid().state(), encoding.format, sink);
  write_pieces(a, encoding, options, relay);
}

template <Scalar T>
void write_matrix(const ConstMatrixRef<T>& a, const std::string& path,
                  const WriteOptions& options) {
  io::naming(path, [&] {
    const GridState& grid = a.grid().state();
    const formats::Encoding encoding = formats::Encoding::for_path(path);
    std::optional<formats::OutputFile> file;
    grid.all().on_root([&] { file.emplace(path); });

    std::optional<DirectOutlet> direct;
    if (grid.all().size() > 1 && a.rows() * a.cols() > io::piece_entries(grid)) {
      direct.emplace(grid.all(), file);
    }
    if (direct && direct->is_open_everywhere()) {
      write_pieces(a, encoding, options, *direct);
      direct->flush();
    } else {
      io::write_stream(a, encoding, options, [&](std::string_view bytes) { file->write(bytes); });
    }
    grid.all().on_root([&] { file->commit(); });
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

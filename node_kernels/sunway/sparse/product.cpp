// The sparse product, on the layout of stream_layout.hpp. A band's sums stay in the scratchpads
// while its entries and x pass through. Both are loaded far ahead, so main memory is busy
// throughout.
#include <bit>
#include <new>

#include "node_kernels/sunway/sparse/ensembles.hpp"
#include "node_kernels/sunway/sparse/mesh_sparse_kernels.hpp"
#include "node_kernels/sunway/sparse/stream_layout.hpp"
#include "src/fail.hpp"

namespace meshla::sunway {
namespace {

/// Reads the records of a stream through a ring of packets.
class StreamReader {
 public:
  StreamReader(Cpe& cpe, std::span<const std::byte> bytes)
      : cpe_(cpe),
        bytes_(bytes),
        packets_{std::ssize(bytes), packet_bytes},
        ring_(cpe.allocate<std::byte>(packet_bytes, depth)) {
    for (Counter& counter : loaded_) counter = cpe.counter();
    for (Index packet = 0; packet < depth; ++packet) request(packet);
  }

  /// The record lasts until the next is taken.
  Local<std::byte> take(Index bytes) {
    const Index start = record_start(end_, bytes);
    const Index packet = start / packet_bytes;
    if (start % packet_bytes == 0) {
      if (packet > 0) request(packet - 1 + depth);
      cpe_.wait_all(loaded_[packet % depth]);
    }
    end_ = start + bytes;
    return ring_.column(packet % depth).shaped(bytes, 1, start % packet_bytes);
  }

  template <class Record>
  Record next() {
    return cpe_.read(take(sizeof(Record)).template as<Record>(1))(0, 0);
  }

 private:
  static constexpr Index depth = 4;

  void request(Index packet) {
    load(cpe_, stretch_of(bytes_.data(), packets_.piece(packet)), ring_.column(packet % depth),
         loaded_[packet % depth]);
  }

  Cpe& cpe_;
  std::span<const std::byte> bytes_;
  Cuts packets_;
  Local<std::byte> ring_;
  std::array<Counter, depth> loaded_;
  Index end_ = 0;
};

/// Brings the windows of x to the CPEs, with each page loaded once. The CPEs of a mesh column take
/// turns to load its page, eight windows ahead, and to broadcast it down the column. Each of them
/// then broadcasts it along its row, if that row wants it.
template <Scalar T>
class Windows {
 public:
  Windows(Cpe& cpe, const T* x, Cuts pages, LocalIndex first_page)
      : cpe_(cpe),
        x_(x),
        pages_(pages),
        window_(cpe.allocate<T>(mesh_side * pages.length)),
        held_(cpe.allocate<T>(pages.length)),
        loaded_(cpe.counter()),
        sent_(cpe.counter()),
        from_column_(cpe.counter()),
        from_row_(cpe.counter()) {
    request(first_page);
  }

  /// Until the next window, no other CPE writes here.
  const Local<T>& space() const { return window_; }

  void advance(const WindowHeader& header) {
    const bool my_turn = count_++ % mesh_side == cpe_.row();
    cpe_.barrier(Scope::mesh);
    if (header.page != no_page) {
      const Local<T> page =
          window_.shaped(pages_.piece(header.page).size(), 1, cpe_.col() * pages_.length);
      if (my_turn) {
        cpe_.wait_all(loaded_);
        cpe_.broadcast(Scope::column, held_.shaped(page.rows()), page, sent_, from_column_);
      }
      cpe_.wait_more(from_column_, 1);
      if (header.wanted >> cpe_.col() & 1) cpe_.broadcast(Scope::row, page, page, sent_, from_row_);
    }
    cpe_.wait_more(from_row_, std::popcount(header.wanted));
    cpe_.wait_all(sent_);
    if (my_turn) request(header.later_page);
  }

 private:
  void request(LocalIndex page) {
    if (page != no_page) load(cpe_, stretch_of(x_, pages_.piece(page)), held_, loaded_);
  }

  Cpe& cpe_;
  const T* x_;
  Cuts pages_;
  Local<T> window_;
  Local<T> held_;
  Counter loaded_;
  Counter sent_;
  Counter from_column_;
  Counter from_row_;
  Index count_ = 0;
};

/// The arguments of the kernel.
template <Scalar T>
struct Product {
  const StreamLayout& layout;
  Index samples;
  T alpha;
  const T* x;
  T beta;
  T* y;
  Probe<T> probe;

  Range entries(Range rows) const { return {rows.begin * samples, rows.end * samples}; }
  bool probes() const { return probe.with != nullptr && probe.sums != nullptr; }
};

/// One CPE's part in a product.
template <Scalar T>
class Multiplier {
 public:
  Multiplier(Cpe& cpe, const Product<T>& product)
      : cpe_(cpe),
        p_(product),
        tiles_(cpe),
        windows_(cpe, p_.x,
                 {p_.layout.pages.size * p_.samples, p_.layout.pages.length * p_.samples},
                 p_.layout.streams[cpe.id()].first_page),
        stream_(cpe, p_.layout.streams[cpe.id()].bytes),
        sum_space_(
            cpe.allocate<T>(p_.layout.rows_each() * p_.samples + most_shared_bytes / bytes_of<T>)),
        probed_(cpe.allocate<T>(p_.samples)),
        moved_(cpe.counter()),
        mesh_sum_(cpe, mesh_size, 512) {}

  void run() {
    if (p_.probes()) {
      if (cpe_.id() == 0) cpe_.dma_get({p_.probe.sums, p_.samples, 1}, probed_, moved_);
      if (cpe_.id() > 0) tiles_.fill(0, probed_);
    }
    for (Index band = 0; band < p_.layout.band_count(); ++band) store_band(band, sum_band());
    if (!p_.probes()) return;
    mesh_sum_.to_first(probed_);
    if (cpe_.id() == 0) cpe_.dma_put(probed_, {p_.probe.sums, p_.samples, 1}, moved_);
    cpe_.wait_all(moved_);
  }

 private:
  Local<T> sum_band() {
    const auto band = stream_.next<BandHeader>();
    const Range shared = shifted({0, band.shared_rows}, p_.layout.rows_each());
    const Local<T> sums = sum_space_.shaped(shared.end * p_.samples);
    tiles_.fill(0, sums);
    for (Index w = 0; w < band.windows; ++w) {
      const auto window = stream_.next<WindowHeader>();
      windows_.advance(window);
      for (Index g = 0; g < window.groups; ++g) {
        tiles_.add_sparse_product(p_.samples, next_group(), windows_.space(), sums);
      }
    }
    mesh_sum_.to_all(sums.row_block(p_.entries(shared)));
    for (Index k = 0; k < band.own_shared_rows; ++k) {
      const auto row = stream_.next<SharedRow>();
      tiles_.copy(Op::none, sums.row_block(p_.entries({row.from, row.from + 1})),
                  sums.row_block(p_.entries({row.to, row.to + 1})));
    }
    return sums;
  }

  EqualRows<T> next_group() {
    const auto shape = stream_.next<GroupHeader>();
    const Local<std::byte> arrays = stream_.take(shape.bytes(p_.layout.entry_bytes));
    const Local<TileIndex> columns = arrays.shaped(0, 1, shape.entries() * p_.layout.entry_bytes)
                                         .template as<TileIndex>(shape.length, shape.rows);
    return {columns.shaped(shape.rows, 1, shape.entries()), columns,
            arrays.as<T>(shape.entries() * p_.samples)};
  }

  /// The old y and the probe's vector come a few strips at a time, into the halves of the window.
  void store_band(Index band, const Local<T>& all_sums) {
    const Index strip = p_.layout.strips.length * p_.samples;
    const Index half = windows_.space().rows() / 2;
    const PerSample<T> ones = constant<T, 1>(p_.samples);
    for_each_piece({0, p_.layout.strips_each}, half / strip, [&](Range strips) {
      Index size = 0;
      const auto for_each_strip = [&](auto visit) {
        size = 0;
        for (Index k = strips.begin; k < strips.end; ++k) {
          const Range entries = p_.entries(p_.layout.strip(band, cpe_.id(), k));
          if (!entries.empty()) visit(entries, Range{size, size + entries.size()});
          size += entries.size();
        }
      };
      const Local<T> old = windows_.space().shaped(half);
      const Local<T> with = windows_.space().shaped(half, 1, half);
      for_each_strip([&](Range far, Range near) {
        if (p_.beta != T(0)) cpe_.dma_get(stretch_of(p_.y, far), old.row_block(near), moved_);
        if (p_.probes()) cpe_.dma_get(stretch_of(p_.probe.with, far), with.row_block(near), moved_);
      });
      cpe_.wait_all(moved_);
      if (size == 0) return;
      const Local<T> sums = all_sums.shaped(size, 1, strips.begin * strip);
      if (p_.probes()) tiles_.inner_products(ones, with.shaped(size), sums, ones, probed_);
      tiles_.add(p_.beta, old.shaped(size), p_.alpha, sums);
      for_each_strip([&](Range far, Range near) {
        cpe_.dma_put(sums.row_block(near), stretch_of(p_.y, far), moved_);
      });
    });
    cpe_.wait_all(moved_);
  }

  Cpe& cpe_;
  const Product<T>& p_;
  Tiles<T> tiles_;
  Windows<T> windows_;
  StreamReader stream_;
  Local<T> sum_space_;
  /// This CPE's part of the probe's sums.
  Local<T> probed_;
  Counter moved_;
  MeshSum<T> mesh_sum_;
};

template <Scalar T>
class MeshSparseBlock final : public SparseBlock<T> {
 public:
  MeshSparseBlock(Mesh& mesh, const Pattern& pattern, Index samples)
      : mesh_(mesh), samples_(samples), layout_(pattern, samples * bytes_of<T>) {}

  void set_values(const Pattern& /*pattern*/, std::span<const T> values) override {
    layout_.set_values(std::as_bytes(values).data());
  }

  void multiply(T alpha, const T* x, T beta, T* y, Probe<T> probe) override {
    if (layout_.band_count() == 0) return;
    const Product<T> product{layout_, samples_, alpha, x, beta, y, probe};
    mesh_.launch("sparse product", [&](Cpe& cpe) { Multiplier<T>(cpe, product).run(); });
  }

  Index bytes() const override { return layout_.bytes(); }

 private:
  Mesh& mesh_;
  Index samples_;
  StreamLayout layout_;
};

}  // namespace

template <Scalar T>
std::unique_ptr<SparseBlock<T>> MeshSparseKernels<T>::analyse(const Pattern& pattern,
                                                              Index samples) {
  try {
    return std::make_unique<MeshSparseBlock<T>>(mesh_, pattern, samples);
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::resource, "cannot allocate a sparse matrix of {} entries", pattern.entries());
  }
}

#define MESHLA_INSTANTIATE(T) \
  template std::unique_ptr<SparseBlock<T>> MeshSparseKernels<T>::analyse(const Pattern&, Index);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

// Entry-by-entry operations. Tiles are dealt to the CPEs in turn; 64 of them keep main memory busy
// without double buffering.
#include <functional>

#include "node_kernels/sunway/kernels/mesh_blas.hpp"

namespace meshla::sunway {
namespace {

constexpr Index tile_bytes = Index{32} * 1024;

/// One tile of the output, and room for whatever else it needs.
template <Scalar T>
struct Job {
  Cpe& cpe;
  Range rows;
  Range cols;
  Mask mask;
  Local<T> tile;
  Local<T> spare;
  Counter loaded;

  /// Brings a block into the spare room, and waits for the tile too.
  Local<T> fetch(View<const T> block) const {
    const Local<T> local = load(cpe, block, spare, loaded);
    cpe.wait_all(loaded);
    return local;
  }
};

enum class Output { overwritten, updated };

/// With `square`, tiles are as wide as they are tall, for an input that is transposed.
template <Scalar T>
void stream(Mesh& mesh, const char* name, View<T> out, const Mask& mask, Output output, bool square,
            const std::function<void(const Job<T>&)>& compute, Index spare_tiles = 1) {
  if (cover(mask, {0, out.rows()}, {0, out.cols()}) == Cover::none) return;
  const Index entries = std::clamp(ceil_div(out.size(), mesh_size), long_block_bytes / bytes_of<T>,
                                   tile_bytes / bytes_of<T>);
  const Index tallest = square && out.cols() > 1 ? 64 : round_up(entries, line_length<T>);
  const Cuts rows = cut_rows(out, std::min(out.rows(), tallest));
  const Cuts cols{out.cols(), std::min(out.cols(), ceil_div(square ? 4096 : entries, rows.length))};

  mesh.launch(name, [&](Cpe& cpe) {
    const Local<T> space = cpe.allocate<T>(rows.length * cols.length);
    const Local<T> spare = cpe.allocate<T>(spare_tiles * rows.length * cols.length + 1);
    const Counter moved = cpe.counter();
    for (Index i = cpe.id(); i < rows.count() * cols.count(); i += mesh_size) {
      const Range is = rows.piece(i % rows.count());
      const Range js = cols.piece(i / rows.count());
      const Cover covered = cover(mask, is, js);
      if (covered == Cover::none) continue;
      const Local<T> tile = space.shaped(is.size(), js.size());
      // Entries outside the mask are put back as they were.
      if (output == Output::updated || covered == Cover::part)
        cpe.dma_get(out.block(is, js), tile, moved);
      compute({cpe, is, js, mask.from(is.begin, js.begin), tile, spare, moved});
      cpe.dma_put(tile, out.block(is, js), moved);
      cpe.wait_all(moved);
    }
  });
}

/// Cut to at most `length`.
std::vector<Run> short_runs(std::span<const Run> runs, Index length) {
  std::vector<Run> pieces;
  for (const Run& run : runs) {
    for_each_piece({0, run.length}, length, [&](Range part) {
      pieces.push_back({run.from + part.begin, run.to + part.begin, part.size()});
    });
  }
  return pieces;
}

}  // namespace

template <Scalar T>
void MeshBlas<T>::fill(T value, View<T> a, const Mask& mask) const {
  stream<T>(mesh, "fill", a, mask, Output::overwritten, false, [&](const Job<T>& job) {
    job.fetch({});
    Tiles<T>(job.cpe).fill(value, job.tile, job.mask);
  });
}

template <Scalar T>
void MeshBlas<T>::copy(Op op, View<const T> from, View<T> to, const Mask& mask) const {
  stream<T>(mesh, "copy", to, mask, Output::overwritten, op != Op::none, [&](const Job<T>& job) {
    Tiles<T>(job.cpe).copy(op, job.fetch(op_block(op, from, job.rows, job.cols)), job.tile,
                           job.mask);
  });
}

template <Scalar T>
void MeshBlas<T>::convert(View<const OtherPrecision<T>> from, View<T> to) const {
  using Other = OtherPrecision<T>;
  stream<T>(
      mesh, "convert", to, {}, Output::overwritten, false,
      [&](const Job<T>& job) {
        const Local<Other> source = load(job.cpe, from.block(job.rows, job.cols),
                                         job.spare.template as<Other>(0), job.loaded);
        job.fetch({});
        Tiles<T>(job.cpe).convert(source, job.tile);
      },
      ceil_div(sizeof(Other), sizeof(T)));
}

template <Scalar T>
void MeshBlas<T>::add(T alpha, View<const T> x, T beta, View<T> y, const Mask& mask) const {
  if (alpha == T(0) && beta == T(1)) return;
  const Output output = beta == T(0) ? Output::overwritten : Output::updated;
  stream<T>(mesh, "add", y, mask, output, false, [&](const Job<T>& job) {
    const Local<T> term = job.fetch(alpha == T(0) ? View<const T>() : x.block(job.rows, job.cols));
    Tiles<T>(job.cpe).add(alpha, alpha == T(0) ? job.tile : term, beta, job.tile, job.mask);
  });
}

template <Scalar T>
void MeshBlas<T>::map(Entrywise f, View<const T> from, View<T> to, const Mask& mask) const {
  stream<T>(mesh, "map", to, mask, Output::overwritten, false, [&](const Job<T>& job) {
    Tiles<T>(job.cpe).map(f, job.fetch(from.block(job.rows, job.cols)), job.tile, job.mask);
  });
}

template <Scalar T>
void MeshBlas<T>::scale(const Real<T>* row_factors, const Real<T>* col_factors, View<T> a) const {
  stream<T>(mesh, "scale", a, {}, Output::updated, false, [&](const Job<T>& job) {
    const auto space = job.spare.template as<Real<T>>(0);
    const auto factors = [&](const Real<T>* all, Range some, Index skip) {
      if (all == nullptr) return Local<Real<T>>();
      return load(job.cpe, {all + some.begin, some.size(), 1}, space.shaped(0, 1, skip),
                  job.loaded);
    };
    const auto of_rows = factors(row_factors, job.rows, 0);
    const auto of_cols = factors(col_factors, job.cols, job.rows.size());
    job.fetch({});
    Tiles<T>(job.cpe).scale(of_rows, of_cols, job.tile);
  });
}

template <Scalar T>
void MeshBlas<T>::divide(View<T> a, T divisor) const {
  stream<T>(mesh, "divide", a, {}, Output::updated, false, [&](const Job<T>& job) {
    job.fetch({});
    Tiles<T>(job.cpe).divide(job.tile.shaped(job.tile.size()), divisor);
  });
}

template <Scalar T>
void MeshBlas<T>::copy_runs(View<const T> from, std::span<const Run> rows,
                            std::span<const Run> cols, View<T> to) const {
  constexpr Index height = long_block_bytes / bytes_of<T>;
  constexpr Index width = tile_bytes / long_block_bytes;
  constexpr Index batch = 64;
  const std::vector<Run> row_runs = short_runs(rows, height);
  const std::vector<Run> col_runs = short_runs(cols, width);
  const Cuts batches{std::ssize(row_runs), batch};
  if (row_runs.empty() || col_runs.empty()) return;

  // A task is one run of columns and a batch of runs of rows.
  mesh.launch("copy_runs", [&](Cpe& cpe) {
    const Local<Run> col_table = cpe.allocate<Run>(1);
    const Local<Run> row_table = cpe.allocate<Run>(batch);
    const Local<T> space = cpe.allocate<T>(height * width);
    const Counter moved = cpe.counter();
    for (Index i = cpe.id(); i < batches.count() * std::ssize(col_runs); i += mesh_size) {
      const Range some = batches.piece(i % batches.count());
      load(cpe, {&col_runs[i / batches.count()], 1, 1}, col_table, moved);
      load(cpe, {&row_runs[some.begin], some.size(), 1}, row_table, moved);
      cpe.wait_all(moved);
      const Run js = cpe.read(col_table)(0, 0);
      for (const Run& is : std::span(cpe.read(row_table).data(), some.size())) {
        const Range tall{0, is.length};
        const Range wide{0, js.length};
        const Local<T> tile =
            load(cpe, from.block(shifted(tall, is.from), shifted(wide, js.from)), space, moved);
        cpe.wait_all(moved);
        cpe.dma_put(tile, to.block(shifted(tall, is.to), shifted(wide, js.to)), moved);
        cpe.wait_all(moved);
      }
    }
  });
}

#define MESHLA_INSTANTIATE(T)                                                                     \
  template void MeshBlas<T>::fill(T, View<T>, const Mask&) const;                                 \
  template void MeshBlas<T>::copy(Op, View<const T>, View<T>, const Mask&) const;                 \
  template void MeshBlas<T>::copy_runs(View<const T>, std::span<const Run>, std::span<const Run>, \
                                       View<T>) const;                                            \
  template void MeshBlas<T>::convert(View<const OtherPrecision<T>>, View<T>) const;               \
  template void MeshBlas<T>::add(T, View<const T>, T, View<T>, const Mask&) const;                \
  template void MeshBlas<T>::map(Entrywise, View<const T>, View<T>, const Mask&) const;           \
  template void MeshBlas<T>::scale(const Real<T>*, const Real<T>*, View<T>) const;                \
  template void MeshBlas<T>::divide(View<T>, T) const;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

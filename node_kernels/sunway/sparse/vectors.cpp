// The vector kernels. Pieces of the vectors are dealt to the CPEs in turn; 64 of them keep main
// memory busy without double buffering.
#include "node_kernels/common/per_sample.hpp"
#include "node_kernels/sunway/sparse/ensembles.hpp"
#include "node_kernels/sunway/sparse/mesh_sparse_kernels.hpp"

namespace meshla::sunway {
namespace {

constexpr Index piece_bytes = Index{8} * 1024;
/// For several columns of a tall matrix, and for the ensemble that has a row for each column.
constexpr Index block_bytes = Index{64} * 1024;
constexpr Index coefficient_bytes = Index{32} * 1024;
constexpr Index sum_part_bytes = 1024;

/// In entries. Not by address, since the cuts decide the order of sums. A piece is whole DMA lines,
/// and whole rows of any ensemble.
template <Scalar T>
Cuts cut_vector(VectorShape shape) {
  const Index share = round_up(ceil_div(shape.size(), mesh_size), long_block_bytes / bytes_of<T>);
  return {shape.size(),
          std::clamp(share, long_block_bytes / bytes_of<T>, piece_bytes / bytes_of<T>)};
}

template <class Visit>
void for_each_own_piece(const Cpe& cpe, const Cuts& pieces, Visit visit) {
  for (Index i = cpe.id(); i < pieces.count(); i += mesh_size) visit(pieces.piece(i));
}

/// The distinct vectors of a sweep, each of which passes through the LDM once.
template <Scalar T>
class SweptVectors {
 public:
  struct Vector {
    const T* data;
    bool loaded;
    T* stored;
  };

  SweptVectors(std::span<const Update<T>> updates, std::span<const Dot<T>> dots) {
    for (const Update<T>& update : updates) {
      if (!all_zero(update.alpha)) {
        use(update.x, true);
        use(update.weights, true);
      }
      use(update.y, !all_zero(update.beta));
      all_[place(update.y)].stored = update.y;
    }
    for (const Dot<T>& dot : dots) {
      for (const T* data : {dot.x, dot.y, dot.weights}) use(data, true);
    }
  }

  Index count() const { return std::ssize(all_); }
  const Vector& operator[](Index place) const { return all_[place]; }

  /// Or count(), for one that the sweep does not touch.
  Index place(const T* data) const {
    const auto same = [&](const Vector& vector) { return vector.data == data; };
    return std::find_if(all_.begin(), all_.end(), same) - all_.begin();
  }

 private:
  /// Only the first use decides whether a vector has to be loaded.
  void use(const T* data, bool reads) {
    if (data != nullptr && place(data) == count()) all_.push_back({data, reads, nullptr});
  }

  std::vector<Vector> all_;
};

/// Starts a transfer for each run of consecutive indices, as start(entries of the indexed vector,
/// entries of the piece).
template <class Start>
void for_each_run(View<const LocalIndex> indices, Index samples, Start start) {
  const LocalIndex* const index = indices.data();
  for (Range run; run.end < indices.rows();) {
    run = {run.end, run.end + 1};
    while (run.end < indices.rows() && index[run.end] == index[run.end - 1] + 1) ++run.end;
    const Range entries{run.begin * samples, run.end * samples};
    start(shifted(entries, (index[run.begin] - run.begin) * samples), entries);
  }
}

/// One piece of the rows that some indices pick, on its way into the LDM.
template <Scalar T>
struct Picked {
  Cpe& cpe;
  Range entries;
  View<const LocalIndex> indices;
  Local<T> rows;
  Local<T> spare;
  Counter moved;
};

template <Scalar T, class Use>
void pick(Mesh& mesh, const char* name, VectorShape shape, const LocalIndex* indices,
          const T* indexed, Use use) {
  if (shape.rows == 0) return;
  const Cuts pieces = cut_vector<T>(shape);
  mesh.launch(name, [&](Cpe& cpe) {
    const Local<LocalIndex> table = cpe.allocate<LocalIndex>(pieces.length / shape.samples);
    const Local<T> space = cpe.allocate<T>(pieces.length, 2);
    const Counter moved = cpe.counter();
    for_each_own_piece(cpe, pieces, [&](Range entries) {
      const Range rows{entries.begin / shape.samples, entries.end / shape.samples};
      const Local<LocalIndex> own = load(cpe, stretch_of(indices, rows), table, moved);
      cpe.wait_all(moved);
      const Picked<T> picked{
          cpe, entries, cpe.read(own), space.shaped(entries.size()), space.column(1), moved};
      for_each_run(picked.indices, shape.samples, [&](Range far, Range near) {
        cpe.dma_get(stretch_of(indexed, far), picked.rows.row_block(near), moved);
      });
      use(picked);
      cpe.wait_all(moved);
    });
  });
}

/// The columns of a tall matrix that one launch takes, and at least one launch.
template <Scalar T, class Launch>
void for_each_launch(Index cols, Index samples, Launch launch) {
  const Cuts groups{cols, coefficient_bytes / bytes_of<T> / samples};
  for (Index i = 0; i < std::max<Index>(groups.count(), 1); ++i) {
    const Range group = groups.piece(i);
    launch(group, Range{group.begin * samples, group.end * samples});
  }
}

}  // namespace

template <Scalar T>
void MeshSparseKernels<T>::gather(VectorShape shape, const LocalIndex* indices, const T* from,
                                  T* to) {
  pick(mesh_, "gather", shape, indices, from, [&](const Picked<T>& picked) {
    picked.cpe.wait_all(picked.moved);
    picked.cpe.dma_put(picked.rows, stretch_of(to, picked.entries), picked.moved);
  });
}

template <Scalar T>
void MeshSparseKernels<T>::scatter_add(VectorShape shape, const LocalIndex* indices, const T* from,
                                       T* to) {
  pick(mesh_, "scatter_add", shape, indices, to, [&](const Picked<T>& picked) {
    Cpe& cpe = picked.cpe;
    const Local<T> terms = load(cpe, stretch_of(from, picked.entries), picked.spare, picked.moved);
    cpe.wait_all(picked.moved);
    Tiles<T>(cpe).add(1, terms, 1, picked.rows);
    for_each_run(picked.indices, shape.samples, [&](Range far, Range near) {
      cpe.dma_put(picked.rows.row_block(near), stretch_of(to, far), picked.moved);
    });
  });
}

template <Scalar T>
void MeshSparseKernels<T>::sweep(VectorShape shape, std::span<const Update<T>> updates,
                                 std::span<const Dot<T>> dots, T* sums) {
  if (dots.empty() && (updates.empty() || shape.rows == 0)) return;
  const SweptVectors<T> vectors(shape.rows == 0 ? updates.first(0) : updates, dots);
  const Cuts pieces = cut_vector<T>(shape);
  const PerSample<T> ones = constant<T, 1>(shape.samples);

  mesh_.launch("sweep", [&](Cpe& cpe) {
    const Local<T> space = cpe.allocate<T>(pieces.length, vectors.count() + 1);
    const Local<T> totals = cpe.allocate<T>(shape.samples, std::ssize(dots));
    const Counter moved = cpe.counter();
    MeshSum<T> mesh_sum(cpe, pieces.count(), sum_part_bytes);
    Tiles<T> tiles(cpe);
    if (cpe.id() <= pieces.count()) tiles.fill(0, totals);

    for_each_own_piece(cpe, pieces, [&](Range entries) {
      const auto at = [&](Index place) { return space.column(place).shaped(entries.size()); };
      const auto local = [&](const T* data) { return at(vectors.place(data)); };
      const Local<T> spare = at(vectors.count());
      for (Index v = 0; v < vectors.count(); ++v) {
        if (vectors[v].loaded) cpe.dma_get(stretch_of(vectors[v].data, entries), at(v), moved);
      }
      cpe.wait_all(moved);
      for (const Update<T>& u : updates) {
        tiles.update(u.alpha, u.weights == nullptr ? Local<T>() : local(u.weights), local(u.x),
                     u.beta, local(u.y));
      }
      for (Index v = 0; v < vectors.count(); ++v) {
        if (vectors[v].stored) cpe.dma_put(at(v), stretch_of(vectors[v].stored, entries), moved);
      }
      for (Index d = 0; d < std::ssize(dots); ++d) {
        const Dot<T>& dot = dots[d];
        if (dot.weights != nullptr) {
          tiles.update(ones, local(dot.weights), local(dot.y), constant<T, 0>(shape.samples),
                       spare);
        }
        tiles.inner_products(ones, local(dot.x), dot.weights != nullptr ? spare : local(dot.y),
                             ones, totals.column(d));
      }
      cpe.wait_all(moved);
    });

    mesh_sum.to_first(totals.shaped(totals.size()));
    if (cpe.id() > 0 || dots.empty()) return;
    cpe.dma_put(totals, {sums, totals.size(), 1}, moved);
    cpe.wait_all(moved);
  });
}

/// A piece of y stays in the LDM while the columns stream by.
template <Scalar T>
void MeshSparseKernels<T>::combine(VectorShape shape, PerSample<T> alpha, View<const T> a,
                                   const T* x, PerSample<T> beta, T* y) {
  if (shape.rows == 0) return;
  const Cuts pieces = cut_vector<T>(shape);
  const PerSample<T> ones = constant<T, 1>(shape.samples);

  for_each_launch<T>(a.cols(), shape.samples, [&](Range cols, Range coefficients) {
    const Cuts blocks{cols.size(), block_bytes / bytes_of<T> / pieces.length};
    const PerSample<T> kept = cols.begin == 0 ? beta : ones;
    mesh_.launch("combine", [&](Cpe& cpe) {
      if (cpe.id() >= pieces.count()) return;
      const Local<T> block_space = cpe.allocate<T>(pieces.length, blocks.length);
      const Local<T> y_space = cpe.allocate<T>(pieces.length);
      const Counter moved = cpe.counter();
      const Local<T> factors =
          load(cpe, stretch_of(x, coefficients), cpe.allocate<T>(coefficients.size()), moved);
      Tiles<T> tiles(cpe);
      for_each_own_piece(cpe, pieces, [&](Range entries) {
        const Local<T> sums = y_space.shaped(entries.size());
        if (!all_zero(kept)) cpe.dma_get(stretch_of(y, entries), sums, moved);
        for (Index i = 0; i < std::max<Index>(blocks.count(), 1); ++i) {
          const Range js = blocks.piece(i);
          const Local<T> block =
              load(cpe, a.block(entries, shifted(js, cols.begin)), block_space, moved);
          cpe.wait_all(moved);
          tiles.combine(alpha, block,
                        factors.row_block({js.begin * shape.samples, js.end * shape.samples}),
                        i == 0 ? kept : ones, sums);
        }
        cpe.dma_put(sums, stretch_of(y, entries), moved);
        cpe.wait_all(moved);
      });
    });
  });
}

/// A piece of x stays in the LDM while the columns stream by.
template <Scalar T>
void MeshSparseKernels<T>::inner_products(VectorShape shape, PerSample<T> alpha, View<const T> a,
                                          const T* x, PerSample<T> beta, T* y) {
  if (a.cols() == 0) return;
  const Cuts pieces = cut_vector<T>(shape);
  const PerSample<T> ones = constant<T, 1>(shape.samples);

  for_each_launch<T>(a.cols(), shape.samples, [&](Range cols, Range results) {
    mesh_.launch("inner_products", [&](Cpe& cpe) {
      const Local<T> block_space = cpe.allocate<T>(block_bytes / bytes_of<T>);
      const Local<T> x_space = cpe.allocate<T>(pieces.length);
      const Local<T> totals = cpe.allocate<T>(results.size());
      const Counter moved = cpe.counter();
      MeshSum<T> mesh_sum(cpe, pieces.count(), 2 * sum_part_bytes);
      Tiles<T> tiles(cpe);
      if (cpe.id() <= pieces.count()) tiles.fill(0, totals);

      for_each_own_piece(cpe, pieces, [&](Range entries) {
        const Local<T> piece = load(cpe, stretch_of(x, entries), x_space, moved);
        for_each_piece({0, cols.size()}, block_space.rows() / pieces.length, [&](Range js) {
          const Local<T> block =
              load(cpe, a.block(entries, shifted(js, cols.begin)), block_space, moved);
          cpe.wait_all(moved);
          tiles.inner_products(
              ones, block, piece, ones,
              totals.row_block({js.begin * shape.samples, js.end * shape.samples}));
        });
      });

      const Local<T> updated = block_space.shaped(results.size());
      if (cpe.id() == 0 && !all_zero(beta)) cpe.dma_get(stretch_of(y, results), updated, moved);
      mesh_sum.to_first(totals);
      if (cpe.id() > 0) return;
      cpe.wait_all(moved);
      tiles.update(alpha, {}, totals, beta, updated);
      cpe.dma_put(updated, stretch_of(y, results), moved);
      cpe.wait_all(moved);
    });
  });
}

#define MESHLA_INSTANTIATE(T) template class MeshSparseKernels<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

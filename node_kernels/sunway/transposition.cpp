// The steps of an in-place transposition, each through the scratchpads.
#include "node_kernels/common/transposition.hpp"

#include "node_kernels/sunway/mesh_kernels.hpp"

namespace meshla::sunway {
namespace {

using transposition::Place;
using transposition::Strand;

template <Scalar T>
transposition::Plan plan_for(Index rows, Index cols, Index ld) {
  // Two tiles fit a scratchpad, and each CPE should get one.
  const Index tile_bytes =
      std::clamp<Index>(rows * cols * bytes_of<T> / mesh_size, 8 << 10, 96 << 10);
  return transposition::make_plan(rows, cols, ld, sizeof(T),
                                  {.tile_bytes = tile_bytes,
                                   .fast_tile_bytes = tile_bytes,
                                   .run_overhead_bytes = long_block_bytes / 8,
                                   .line_bytes = line_bytes,
                                   .strands = Index{8} * mesh_size,
                                   .cache_bytes = std::numeric_limits<Index>::max(),
                                   .room_bytes = 0});
}

/// Transfers that are complete when they return: 64 CPEs keep main memory busy all the same.
struct Mover {
  Cpe& cpe;
  Counter done = cpe.counter();

  template <class T>
  Local<T> get(Input<T> from, const Local<T>& space) const {
    const Local<T> arrived = load(cpe, from, space, done);
    cpe.wait_all(done);
    return arrived;
  }
  template <class T>
  void put(const Local<T>& from, View<T> to) const {
    cpe.dma_put(from, to, done);
    cpe.wait_all(done);
  }
};

template <Scalar T>
struct Steps {
  Mesh& mesh;
  Index tile_entries;

  void move(const transposition::RunArrays<T>& arrays,
            const transposition::Strands& strands) const {
    if (strands.pieces > 0) follow_strands("save_runs", arrays, strands, true);
    follow_strands("follow_cycles", arrays, strands, false);
  }

  void follow_strands(const char* name, const transposition::RunArrays<T>& arrays,
                      const transposition::Strands& strands, bool only_save) const {
    const Index tasks = arrays.count * (only_save ? strands.pieces : std::ssize(strands.all));
    const auto run_at = [&](T* first) { return View<T>(first, arrays.run_length, 1); };
    mesh.launch(name, [&](Cpe& cpe) {
      const Local<Strand> entry = cpe.allocate<Strand>(1);
      const Local<T> held = cpe.allocate<T>(arrays.run_length);
      const Local<T> passing = cpe.allocate<T>(arrays.run_length);
      const Mover mover{cpe};
      for (Index task = cpe.id(); task < tasks; task += mesh_size) {
        const Index index = task / arrays.count;
        const auto run = [&](Place place) {
          return run_at(arrays.run(task % arrays.count, place));
        };
        const auto saved = [&] { return run_at(arrays.saved_run(task % arrays.count, index)); };
        const Strand strand = cpe.read(mover.get({&strands.all[index], 1, 1}, entry))(0, 0);
        if (only_save) {
          mover.put(mover.get(run(strand.beyond), held), saved());
          continue;
        }
        follow(
            strand, strands.source,
            [&](Place start) { mover.get(index < strands.pieces ? saved() : run(start), held); },
            [&](Place from, Place to) { mover.put(mover.get(run(from), passing), run(to)); },
            [&](Place last) { mover.put(held, run(last)); });
      }
    });
  }

  void move(const transposition::Tiles<T>& tiles) const {
    const Index size = tiles.rows * tiles.cols;
    mesh.launch("transpose_tiles", [&](Cpe& cpe) {
      const Local<T> before = cpe.allocate<T>(tiles.rows, tiles.cols);
      const Local<T> after = cpe.allocate<T>(tiles.cols, tiles.rows);
      const Mover mover{cpe};
      for (Index tile = cpe.id(); tile < tiles.count; tile += mesh_size) {
        const View<T> in_one_block(tiles.before(tile).data(), size, 1);
        mover.get(in_one_block, before);
        Tiles<T>(cpe).copy(tiles.op, before, after);
        mover.put(after.shaped(size), in_one_block);
      }
    });
  }

  void move(const transposition::Restride<T>& job) const {
    const transposition::RestrideBlocks<T> blocks(job, tile_entries);
    mesh.launch("restride", [&](Cpe& cpe) {
      const Local<T> space = cpe.allocate<T>(tile_entries);
      const Mover mover{cpe};
      for (Index first = 0; first < blocks.count(); first += mesh_size) {
        const transposition::Restride<T> block = blocks.block(first + cpe.id());
        const Local<T> held = mover.get(block.from, space);
        cpe.barrier(Scope::mesh);
        if (!held.empty()) mover.put(held, block.to);
      }
    });
  }
};

}  // namespace

template <Scalar T>
Index MeshKernels<T>::transposition_workspace(Index rows, Index cols, Index ld) const {
  return plan_for<T>(rows, cols, ld).workspace_bytes;
}

template <Scalar T>
void MeshKernels<T>::transpose_in_place(Op op, View<T> a, std::byte* workspace) {
  const transposition::Plan plan = plan_for<T>(a.rows(), a.cols(), a.ld());
  const Steps<T> steps{blas_.mesh, plan.limits.tile_bytes / bytes_of<T>};
  transposition::Stages<T, Steps<T>>(*this, steps, plan, workspace).run(op, a);
}

#define MESHLA_INSTANTIATE(T)                                                        \
  template Index MeshKernels<T>::transposition_workspace(Index, Index, Index) const; \
  template void MeshKernels<T>::transpose_in_place(Op, View<T>, std::byte*);
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla::sunway

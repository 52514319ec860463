#include "node_kernels/host/transposition.hpp"

#include <numeric>

#include "node_kernels/host/host_backend.hpp"
#include "tests/node_kernels/conformance.hpp"
#include "tests/support/bits.hpp"

namespace meshla::test {
namespace {

/// Backend memory between two guards.
template <class T>
class Guarded {
 public:
  Guarded(Backend& backend, Index count, Index skew)
      : queue_(backend.queue()),
        all_(static_cast<std::size_t>(2 * guard + skew + count), T(77)),
        memory_(backend.allocate(all_.size() * sizeof(T))),
        inside_{guard + skew, guard + skew + count} {}

  T* on_host() { return all_.data() + inside_.begin; }
  T* on_backend() const { return whole().data() + inside_.begin; }

  void upload() { queue_.upload({all_.data(), std::ssize(all_), 1}, whole()); }
  void download() {
    queue_.download(whole(), View(all_.data(), std::ssize(all_), 1));
    EXPECT_EQ(std::count(all_.begin(), all_.begin() + inside_.begin, T(77)), inside_.begin);
    EXPECT_EQ(std::count(all_.begin() + inside_.end, all_.end(), T(77)), guard);
  }

 private:
  static constexpr Index guard = 256;

  View<T> whole() const { return {reinterpret_cast<T*>(memory_.get()), std::ssize(all_), 1}; }

  Queue& queue_;
  std::vector<T> all_;
  Memory memory_;
  Range inside_;
};

struct Case {
  Op op;
  Index rows;
  Index cols;
  Index ld;
  /// Shifts the array off its alignment.
  Index skew = 0;
};

Case any_case(Random& random, Shape shape) {
  return {random.pick({Op::transpose, Op::adjoint}), shape.rows, shape.cols,
          std::max<Index>(shape.rows, 1) + random.pick<Index>({0, 0, 1, 8, 45}),
          random.between(0, 1)};
}

template <Scalar T, class Transpose>
void check(Backend& backend, const Case& c, Index workspace_bytes, Transpose transpose) {
  Guarded<T> a(backend, c.ld * c.cols, c.skew);
  Guarded<std::byte> workspace(backend, workspace_bytes, 0);
  fill_by_position(View(a.on_host(), c.rows, c.cols, c.ld));
  a.upload();
  workspace.upload();
  transpose(View(a.on_backend(), c.rows, c.cols, c.ld), workspace.on_backend());
  a.download();
  workspace.download();
  EXPECT_TRUE(same_bits(View(a.on_host(), c.cols, c.rows),
                        [&](Index i, Index j) { return entry_at<T>(c.op, i, j); }))
      << "entries of " << sizeof(T) << " bytes, leading dimension " << c.ld;
}

void check_kernel(Backend& backend, Random& random, const Case& c) {
  random.type().dispatch([&]<class T> {
    Kernels<T>& kernels = backend.queue().kernels<T>();
    check<T>(backend, c, kernels.transposition_workspace(c.rows, c.cols, c.ld),
             [&](View<T> a, std::byte* room) { kernels.transpose_in_place(c.op, a, room); });
  });
}

TEST_P(Conformance, TransposeInPlace) {
  // Each type takes the first three, and then a few of the others.
  const std::vector<Shape> shapes{{0, 3},     {7, 5},     {223, 211}, {1, 30011}, {30011, 1},
                                  {256, 256}, {360, 150}, {9001, 6},  {3, 20011}, {5, 0}};
  std::size_t turn = 0;
  for_each_type(31, [&](Random& random) {
    for (std::size_t k = 0; k < shapes.size(); ++k) {
      const Case c = any_case(random, shapes[k]);
      if (k >= 3 && ++turn % 2 == 0) continue;
      on_each_variant([&](Backend& backend) { check_kernel(backend, random, c); });
    }
  });
}

TEST_P(Conformance, TransposeLargeInPlace) {
  const bool is_simulated = GetParam() == "cuda_on_cpu";
  for_each_type(32, [&](Random& random) {
    const Index side = is_simulated ? random.between(100, 300) : random.between(520, 700);
    for (const Shape shape : {Shape{side, side}, Shape{random.between(side, 2 * side), side}}) {
      const Case c = any_case(random, shape);
      on_each_variant([&](Backend& backend) { check_kernel(backend, random, c); });
    }
  });
}

/// On real limits such small matrices are a single tile.
TEST(Transposition, AllSmallShapesInTinyTiles) {
  const auto backend = host::make_backend({});
  const host::Team team(1);
  for_each_type(33, [&](Random& random) {
    random.type().dispatch([&]<class T> {
      const auto& tile = std::get<host::TileKernels<T>>(host::supported_targets()[0].kernels);
      for (Index k = 0; k < Index{70} * 70 && !HasFailure(); ++k) {
        const Case c = any_case(random, {1 + k % 70, 1 + k / 70});
        const Index tile_bytes = random.pick<Index>({6, 20, 64, 300, 5000}) * Index{sizeof(T)};
        const transposition::Plan plan = transposition::make_plan(
            c.rows, c.cols, c.ld, sizeof(T),
            {tile_bytes, tile_bytes / 2, 64, 16, 4, 2000, round_up(tile_bytes, 16)});
        check<T>(*backend, c, plan.workspace_bytes, [&](View<T> a, std::byte* room) {
          host::TranspositionStages<T>(backend->queue().kernels<T>(), {tile, team, plan, room},
                                       plan, room)
              .run(c.op, a);
        });
      }
    });
  });
}

TEST(Transposition, StrandsMoveEachPlaceOnce) {
  using transposition::Place;
  std::vector<Shape> shapes{{128, 128}, {3, 2731}, {625, 81}, {997, 13}};
  for (Index k = 0; k < Index{40} * 40; ++k) shapes.push_back({2 + k % 40, 2 + k / 40});
  for (const Shape shape : shapes) {
    MESHLA_TRACE(shape.rows, shape.cols);
    const auto strands = transposition::find_strands(shape.rows, shape.cols, 1 + shape.cols % 9);
    std::vector<Index> places(static_cast<std::size_t>(shape.rows * shape.cols));
    std::iota(places.begin(), places.end(), 0);
    for (Index s = 0; s < std::ssize(strands.all); ++s) {
      Index held = 0;
      follow(
          strands.all[s], strands.source,
          [&](Place start) { held = s < strands.pieces ? strands.all[s].beyond : places[start]; },
          [&](Place from, Place to) { places[to] = places[from]; },
          [&](Place last) { places[last] = held; });
    }
    for (Index k = 0; k < std::ssize(places); ++k) {
      ASSERT_EQ(places[k], k / shape.cols + k % shape.cols * shape.rows);
    }
  }
}

TEST_P(Conformance, TranspositionWorkspaceIsUnderTwoPercentOfAGigabyte) {
  for_each_type(34, [&](Random& random) {
    random.type().dispatch([&]<class T> {
      constexpr Index bytes = 1'000'000'000;
      for (Index side = 1; side < bytes / Index{sizeof(T)};
           side += 1 + random.between(0, side / 2)) {
        const Case c = any_case(random, {side, bytes / Index{sizeof(T)} / side});
        on_each_variant([&](Backend& backend) {
          EXPECT_LE(backend.queue().kernels<T>().transposition_workspace(c.rows, c.cols, c.ld),
                    bytes / 50)
              << c.rows << " x " << c.cols;
        });
      }
    });
  });
}

}  // namespace
}  // namespace meshla::test

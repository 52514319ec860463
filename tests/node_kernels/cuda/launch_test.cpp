// Cases whose sizes pick each of the CUDA backend's ways to launch. Any backend must pass them.

#include "tests/node_kernels/conformance.hpp"
#include "tests/support/factor_checks.hpp"

namespace meshla::test {
namespace {

/// One block, a cluster, the whole device, narrow leaves, and more rows than its registers hold.
std::vector<Shape> panel_shapes(const std::string& backend) {
  if (backend == "cuda")
    return {{400, 70}, {1500, 70}, {7000, 40}, {30000, 35}, {150000, 19}, {300000, 5}};
  return {{300, 34}, {700, 11}, {1100, 3}, {2100, 3}, {2700, 9}};
}

template <Scalar T>
struct PanelCase {
  PanelCase(Backend& backend, Queue& queue, const Dense& a)
      : kernels(queue.kernels<T>()),
        lu(backend, queue, a, 1),
        indices(backend, queue, Dense(a.cols() + 1, 1, 1e6), 0),
        v(backend, queue, a, 0),
        r(backend, queue, Dense(a.cols(), a.cols()), 0),
        t(backend, queue, Dense(a.cols(), a.cols()), 0) {}

  void start() const {
    Index* const pivots = indices.view().data();
    const Index n = lu.view().cols();
    kernels.lu(Pivoting::partial, lu.view(), {pivots, n}, {pivots + n});
    kernels.qr(v.view(), r.view(), t.view());
  }

  void expect_right(const Dense& a, ScalarType type) const {
    const Dense rows = indices.read();
    std::vector<Index> pivots;
    for (Index j = 0; j < a.cols(); ++j) pivots.push_back(narrow<Index>(rows(j, 0)));
    EXPECT_TRUE(is_lu_of(a, lu.read(), pivots, Pivoting::partial, type));

    const Dense reflectors = v.read();
    const Dense block_factor = t.read();
    const Dense tau(a.cols(), 1, [&](Index j, Index) { return block_factor(j, j); });
    const Dense factors =
        select(Mask::strictly_lower(), reflectors, reflectors.with_block(0, 0, r.read()));
    EXPECT_TRUE(is_qr_of(a, factors, tau, type));
  }

  Kernels<T>& kernels;
  GuardedArray<T> lu;
  GuardedArray<Index> indices;
  GuardedArray<T> v;
  GuardedArray<T> r;
  GuardedArray<T> t;
};

TEST_P(Conformance, PanelsOfEveryHeight) {
  for_each_type(40, [&](Random& random) {
    for (const Shape shape : panel_shapes(GetParam())) {
      MESHLA_TRACE(shape.rows, shape.cols);
      // The column has to be rescaled, which takes more rounds between the blocks.
      const Dense a = random.matrix(shape.rows, shape.cols)
                          .with_block(0, 1, random.type().huge() * random.matrix(shape.rows, 1));
      random.type().dispatch([&]<class T> {
        on_each_variant([&](Backend& backend) {
          const PanelCase<T> panels(backend, backend.priority_queue(), a);
          panels.start();
          panels.expect_right(a, random.type());
        });
      });
    }
  });
}

// Past the registers of the simulated device at any width, which the cases above are on a real one.
TEST_P(Conformance, PanelsThatStayInMemory) {
  Random random(43, {.is_complex = true, .is_single = true});
  const Dense a = random.matrix(10300, 2);
  on_each_variant([&](Backend& backend) {
    const PanelCase<std::complex<float>> panels(backend, backend.queue(), a);
    panels.start();
    panels.expect_right(a, random.type());
  });
}

TEST_P(Conformance, PanelsOnBothQueuesRepeatTheirBitsBesideAnUpdate) {
  Random random(41);
  const bool on_gpu = GetParam() == "cuda";
  const Index order = on_gpu ? 4096 : 200;
  on_each_variant([&](Backend& backend) {
    const Memory memory = backend.allocate(2 * order * order * sizeof(double));
    const View<double> x(reinterpret_cast<double*>(memory.get()), order, order);
    const View<double> y(x.column(order), order, order);
    Kernels<double>& bulk = backend.queue().kernels<double>();
    bulk.fill(1, x, {});
    for (const Shape shape : on_gpu ? panel_shapes(GetParam()) : std::vector<Shape>{{700, 5}}) {
      MESHLA_TRACE(shape.rows, shape.cols);
      const Dense a = random.matrix(shape.rows, shape.cols);
      const PanelCase<double> alone(backend, backend.queue(), a);
      const PanelCase<double> urgent(backend, backend.priority_queue(), a);
      const PanelCase<double> ordinary(backend, backend.queue(), a);
      alone.start();
      backend.queue().finish();
      bulk.gemm(1, Op::none, x, Op::none, x, 0, y, {});
      ordinary.start();
      urgent.start();
      for (const PanelCase<double>* other : {&urgent, &ordinary}) {
        EXPECT_TRUE(same(other->lu.read(), alone.lu.read()));
        EXPECT_TRUE(same(other->v.read(), alone.v.read()));
        EXPECT_TRUE(same(other->t.read(), alone.t.read()));
      }
    }
  });
}

TEST_P(Conformance, WideMaskedProductsOfAMatrixWithItsAdjoint) {
  Random random(42, {.is_single = true});
  const Index order = 1090;
  const Index depth = 129;
  const Dense a = random.matrix(order, depth);
  const Dense old = random.matrix(order, order);
  const Dense updated = combine(-1, a * op_of(Op::adjoint, a), 1, old);
  const Mask staircase{0, Mask::unbounded, {0, 16, 3, 112}, {700, 32, 0, 0}};
  for (const Mask& mask : {Mask::lower(), Mask::upper(), Mask::lower().from(0, 900), staircase}) {
    MESHLA_TRACE(mask.lowest, mask.highest, mask.cols.first);
    const Dense expected = select(mask, updated, old);
    on_each_variant([&](Backend& backend) {
      Device<float> device(backend, backend.queue(), 0);
      const View<const float> factor = device.input(a);
      const auto out = device.output(old);
      device->gemm(-1, Op::none, factor, Op::adjoint, factor, 1, out.view(), mask);
      EXPECT_TRUE(near(out.read(), expected, random.type().tolerance(depth)));
    });
  }
}

}  // namespace
}  // namespace meshla::test

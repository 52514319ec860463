#include <gmock/gmock.h>

#include <optional>

#include "tests/node_kernels/conformance.hpp"
#include "tests/support/factor_checks.hpp"

namespace meshla::test {
namespace {

using testing::ElementsAre;

constexpr Index pivot_origin = 500;
constexpr Index breakdown_origin = 1000;
/// An earlier panel's breakdown, in a later column than any here.
constexpr Index late_breakdown = 1'000'000;

struct Factored {
  Dense factors;
  /// These two count from the start of the matrix.
  std::optional<Index> breakdown;
  std::vector<Index> pivots{};
};

std::optional<Index> column_of(const Dense& recorded) {
  const auto column = narrow<Index>(recorded(0, 0));
  if (column == late_breakdown) return std::nullopt;
  return column - breakdown_origin;
}

template <Scalar T>
Factored lu(Device<T>& device, const Dense& a, Pivoting pivoting = Pivoting::partial) {
  const Index steps = std::min(a.rows(), a.cols());
  const auto out = device.output(a);
  const auto pivots = device.template output<Index>(Dense(steps, 1, -1));
  const auto breakdown = device.template output<Index>(Dense(1, 1, late_breakdown));
  device->lu(pivoting, out.view(), {pivots.view().data(), steps, pivot_origin},
             {breakdown.view().data(), breakdown_origin});

  Factored result{out.read(), column_of(breakdown.read())};
  const Dense rows = pivots.read();
  for (Index j = 0; j < steps; ++j)
    result.pivots.push_back(narrow<Index>(rows(j, 0)) - pivot_origin);
  return result;
}

template <Scalar T>
Factored cholesky(Device<T>& device, Uplo uplo, const Dense& a, Index earlier = late_breakdown) {
  const auto out = device.output(a);
  const auto breakdown = device.template output<Index>(Dense(1, 1, earlier));
  device->cholesky(uplo, out.view(), {breakdown.view().data(), breakdown_origin});
  return {out.read(), column_of(breakdown.read())};
}

void expect_qr(const Dense& a, const Dense& v, const Dense& r, const Dense& t, ScalarType type) {
  const Index n = a.cols();
  EXPECT_TRUE(same(v, read_as({Uplo::lower, Op::none, Diagonal::unit}, v)));
  EXPECT_TRUE(same(r, select(Mask::upper(), r, 0)));
  EXPECT_TRUE(same(t, select(Mask::upper(), t, 0)));

  const Dense tau(n, 1, [&](Index j, Index) { return t(j, j); });
  EXPECT_TRUE(is_qr_of(a, select(Mask::strictly_lower(), v, v.with_block(0, 0, r)), tau, type));

  const Dense x = Random(2).matrix(a.rows(), 1);
  const Dense v_adjoint_x = op_of(Op::adjoint, op_of(Op::adjoint, x) * v);
  EXPECT_TRUE(near(combine(-1, v * (t * v_adjoint_x), 1, x), multiply_by_q(v, tau, x),
                   type.tolerance(a.rows())));
}

template <Scalar T>
void check_qr(Device<T>& device, const Dense& a, ScalarType type) {
  const Dense unread(a.cols(), a.cols(), not_a_number);
  const auto v = device.output(a);
  const auto r = device.output(unread);
  const auto t = device.output(unread);
  device->qr(v.view(), r.view(), t.view());
  expect_qr(a, v.read(), r.read(), t.read(), type);
}

TEST_P(Conformance, Lu) {
  for_each_type(20, [&](Random& random) {
    for (const Pivoting pivoting : {Pivoting::partial, Pivoting::none}) {
      for (const Shape shape : shapes(random, 40, {{310, 310}, {4200, 19}, {700, 97}, {45, 600}})) {
        MESHLA_TRACE(pivoting, shape.rows, shape.cols);
        const Dense a = pivoting == Pivoting::none ? random.dominant(shape.rows, shape.cols)
                                                   : random.matrix(shape.rows, shape.cols);
        run(random, [&](auto& device) {
          const Factored result = lu(device, a, pivoting);
          EXPECT_TRUE(is_lu_of(a, result.factors, result.pivots, pivoting, random.type()));
          EXPECT_EQ(result.breakdown, std::nullopt);
        });
      }
    }
  });
}

TEST_P(Conformance, LuTakesTheFirstOfEqualPivots) {
  for_each_type(21, [&](Random& random) {
    for (const Index rows : {2, 9, 70, 150, 9000}) {
      const Index first = random.between(0, rows / 2);
      MESHLA_TRACE(rows, first);
      const Dense a(rows, 1, [&](Index i, Index) {
        return i < first ? 0.5 : random.pick({-1, 1});
      });
      run(random, [&](auto& device) { EXPECT_THAT(lu(device, a).pivots, ElementsAre(first)); });
    }
  });
}

TEST_P(Conformance, LuRecordsTheFirstZeroPivotAndGoesOn) {
  for_each_type(22, [&](Random& random) {
    for (const Index column : {0, 13, 64, 136}) {
      MESHLA_TRACE(column);
      const Dense zeros(137, 1);
      const Dense a =
          random.matrix(137, 137).with_block(0, column, zeros).with_block(0, 136, zeros);
      run(random, [&](auto& device) {
        const Factored result = lu(device, a);
        EXPECT_EQ(result.breakdown, column);
        EXPECT_TRUE(is_lu_of(a, result.factors, result.pivots, Pivoting::partial, random.type()));
      });
    }
    run(random, [&](auto& device) {
      EXPECT_EQ(lu(device, Dense(1, 1)).breakdown, 0);
      EXPECT_EQ(lu(device, Dense::from_rows({{0, 1}, {1, 0}}), Pivoting::none).breakdown, 0);
    });
  });
}

TEST_P(Conformance, LuKeepsPivotsInRangeAmongNans) {
  for_each_type(23, [&](Random& random) {
    for (const Shape shape : shapes(random, 14, {{300, 40}})) {
      for (const Index rarity : {1, 30}) {
        MESHLA_TRACE(shape.rows, shape.cols, rarity);
        const Dense a(shape.rows, shape.cols, [&](Index, Index) {
          return random.one_in(rarity) ? not_a_number : random.entry();
        });
        run(random, [&](auto& device) {
          Index step = 0;
          for (const Index pivot : lu(device, a).pivots) {
            EXPECT_TRUE(pivot >= step++ && pivot < shape.rows) << pivot;
          }
        });
      }
    }
  });
}

TEST_P(Conformance, LuWithTinyAndHugePivots) {
  for_each_type(24, [&](Random& random) {
    const Wide tiny = random.type().round(random.type().is_single ? 1e-40 : 1e-310);
    run(random, [&](auto& device) {
      const Factored result = lu(device, Dense::from_rows({{0, tiny}, {tiny, 0}}));
      EXPECT_THAT(result.pivots, ElementsAre(1, 1));
      EXPECT_TRUE(same(result.factors, Dense::from_rows({{tiny, 0}, {0, tiny}})));
      EXPECT_EQ(result.breakdown, std::nullopt);
    });
    for (const double scale : {random.type().subnormal(), random.type().huge()}) {
      MESHLA_TRACE(scale);
      // Multipliers of one half, which are exact at any scale.
      const Dense l = select(Mask::strictly_lower(), Dense(90, 40, 0.5), Dense::identity(90, 40));
      const Dense a = scale * l;
      run(random, [&](auto& device) {
        EXPECT_TRUE(same(lu(device, a).factors, select(Mask::strictly_lower(), l, a)));
      });
    }
  });
}

TEST_P(Conformance, Cholesky) {
  for_each_type(25, [&](Random& random) {
    for (const Uplo uplo : {Uplo::lower, Uplo::upper}) {
      for (const Shape shape : shapes(random, 30, {{129, 0}, {330, 0}})) {
        const Index order = shape.rows;
        MESHLA_TRACE(uplo, order);
        // A NaN in the other half shows a read, and a number shows a write.
        const Wide other_half = random.pick({not_a_number, Wide(77)});
        const Dense factor = random.cholesky_factor(uplo, order);
        const Dense a = select(Mask::triangle(uplo), product_of_cholesky(uplo, factor), other_half);
        const Dense expected = select(Mask::triangle(uplo), factor, other_half);
        run(random, [&](auto& device) {
          const Factored result = cholesky(device, uplo, a);
          EXPECT_TRUE(near(result.factors, expected, random.type().tolerance(order)));
          EXPECT_EQ(result.breakdown, std::nullopt);
        });
      }
    }
  });
}

TEST_P(Conformance, CholeskyRecordsTheFirstBadPivot) {
  for_each_type(26, [&](Random& random) {
    for (const Wide bad : {Wide(-1), Wide(0), not_a_number}) {
      for (const Index column : {0, 5, 32, 99}) {
        const Uplo uplo = random.uplo();
        MESHLA_TRACE(bad.real(), column, uplo);
        const Dense factor = random.cholesky_factor(uplo, 100);
        Dense a = product_of_cholesky(uplo, factor);
        a(99, 99) = -1;
        a(column, column) = bad;
        const Range done{0, column};
        run(random, [&](auto& device) {
          const Factored result = cholesky(device, uplo, a);
          EXPECT_EQ(result.breakdown, column);
          EXPECT_TRUE(near(select(Mask::triangle(uplo), result.factors.block(done, done), 0),
                           factor.block(done, done), random.type().tolerance(column)));
          EXPECT_EQ(cholesky(device, uplo, a, breakdown_origin - 3).breakdown, -3);
        });
      }
    }
  });
}

TEST_P(Conformance, Qr) {
  for_each_type(27, [&](Random& random) {
    for (const Shape shape : shapes(random, 40, {{33, 33}, {200, 200}, {5000, 9}, {1500, 70}})) {
      const Index m = std::max(shape.rows, shape.cols);
      const Index n = std::min(shape.rows, shape.cols);
      MESHLA_TRACE(m, n);
      const Dense a = random.matrix(m, n);
      run(random, [&](auto& device) { check_qr(device, a, random.type()); });
    }
  });
}

TEST_P(Conformance, QrOfHardInputs) {
  for_each_type(28, [&](Random& random) {
    for (const Shape shape : {Shape{1, 1}, {5, 3}, {21, 21}, {150, 37}}) {
      int input = 0;
      for (const Dense& a : hard_inputs_for_qr(random, shape.rows, shape.cols)) {
        MESHLA_TRACE(shape.rows, shape.cols, input++);
        run(random, [&](auto& device) { check_qr(device, a, random.type()); });
      }
    }
  });
}

}  // namespace
}  // namespace meshla::test

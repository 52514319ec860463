#include "tests/node_kernels/conformance.hpp"

namespace meshla::test {
namespace {

struct Product {
  Index m;
  Index n;
  Index k;
  Op op_a;
  Op op_b;
  Wide alpha;
  Wide beta;
  Mask mask;
};

Product any_product(Random& random, Index m, Index n, Index k) {
  return {m, n, k, random.op(), random.op(), random.factor(), random.factor(), any_mask(random)};
}

/// One that has to be computed in full.
Product full_product(Random& random, Index m, Index n, Index k) {
  Product product = any_product(random, m, n, k);
  product.alpha = random.pick<Wide>({1, -1, random.entry()});
  product.mask = {};
  return product;
}

std::vector<Product> small_products(Random& random) {
  std::vector<Product> products;
  for (const Shape c : shapes(random, 200, {})) {
    products.push_back(any_product(random, c.rows, c.cols, awkward_size(random)));
  }
  return products;
}

std::vector<Product> narrow_products(Random& random) {
  std::vector<Product> products;
  for (const Op op : {Op::none, Op::transpose, Op::adjoint}) {
    for (Index few = 1; few <= 9; ++few) {
      for (Product product : {full_product(random, random.between(100, 300), few, 130),
                              full_product(random, few, random.between(100, 300), 70),
                              full_product(random, random.between(1, 20), few, 1100 + few)}) {
        product.op_a = op;
        products.push_back(product);
      }
    }
    for (Product product :
         {full_product(random, 33, 37, 4500), full_product(random, 3100, 2, 45)}) {
      product.op_a = op;
      products.push_back(product);
    }
    // As for a Gram matrix.
    Product masked = any_product(random, random.between(20, 70), random.between(20, 64), 2100);
    masked.op_a = op;
    masked.op_b = Op::none;
    masked.mask = random.pick({Mask::upper(), Mask::strictly_lower()});
    products.push_back(masked);
  }
  return products;
}

/// Each dimension in turn crosses the cache blocks, and then all do.
std::vector<Product> large_products(Random& random) {
  std::vector<Product> products{
      full_product(random, 2300, 29, 70),  full_product(random, 53, 4300, 40),
      full_product(random, 150, 90, 1100), full_product(random, 530, 310, 420),
      full_product(random, 610, 450, 33),  full_product(random, 450, 610, 33)};
  products[4].mask = {0, Mask::unbounded, {32, 32, 0, 32}, {0, 32, 5, 64}};
  products[5].mask = Mask::upper();
  // A right operand is packed if many rows read it, or fewer where its height is a power of two.
  for (Product product :
       {full_product(random, 1510, 101, 23), full_product(random, 301, 97, 256)}) {
    product.op_b = Op::none;
    products.push_back(product);
  }
  return products;
}

struct TriangularCase {
  Side side;
  Triangle triangle;
  Index order;
  Index others;

  Shape shape() const { return side == Side::left ? Shape{order, others} : Shape{others, order}; }
};

/// Each side, triangle, op and diagonal, for each pair of an order and a count of right-hand sides.
std::vector<TriangularCase> triangular_cases(const std::function<Shape()>& next_sizes) {
  std::vector<TriangularCase> cases;
  for (const Side side : {Side::left, Side::right}) {
    for (const Uplo uplo : {Uplo::lower, Uplo::upper}) {
      for (const Op op : {Op::none, Op::transpose, Op::adjoint}) {
        for (const Diagonal diagonal : {Diagonal::stored, Diagonal::unit}) {
          const Shape sizes = next_sizes();
          cases.push_back({side, {uplo, op, diagonal}, sizes.rows, sizes.cols});
        }
      }
    }
  }
  return cases;
}

std::string describe(const TriangularCase& c) {
  return describe_case("side, uplo, op, diagonal, order, others", c.side, c.triangle.uplo,
                       c.triangle.op, c.triangle.diagonal, c.order, c.others);
}

TEST_P(Conformance, Gemm) {
  for_each_type(10, [&](Random& random) {
    for (const auto products : {small_products, narrow_products, large_products}) {
      for (const Product& p : products(random)) {
        MESHLA_TRACE(p.m, p.n, p.k, p.op_a, p.op_b, p.mask.lowest, p.mask.highest);
        const Dense left = random.matrix(p.m, p.k);
        const Dense right = random.matrix(p.k, p.n);
        const Dense a = unread_if_zero(p.alpha, stored_as(p.op_a, left));
        const Dense b = unread_if_zero(p.alpha, stored_as(p.op_b, right));
        const Dense old = random.matrix(p.m, p.n);
        const Dense c = select(p.mask, unread_if_zero(p.beta, old), old);
        const Dense expected = select(p.mask, combine(p.alpha, left * right, p.beta, c), c);
        run(random, [&]<class T>(Device<T>& device) {
          const auto out = device.output(c);
          device->gemm(narrow<T>(p.alpha), p.op_a, device.input(a), p.op_b, device.input(b),
                       narrow<T>(p.beta), out.view(), p.mask);
          EXPECT_TRUE(near(out.read(), expected, random.type().tolerance(p.k)));
        });
      }
    }
  });
}

TEST_P(Conformance, TrmmAndTrsm) {
  for_each_type(11, [&](Random& random) {
    const std::function<Shape()> small = [&] {
      return Shape{awkward_size(random), awkward_size(random)};
    };
    const std::function<Shape()> few_sides = [&] {
      return Shape{random.between(1, 140), random.between(1, 9)};
    };
    const std::function<Shape()> large = [&] {
      return random.pick<Shape>({{290, 1}, {270, 40}, {130, 130}, {20, 1100}, {65, 256}});
    };
    for (const auto& sizes : {small, small, small, few_sides, large}) {
      for (const TriangularCase& c : triangular_cases(sizes)) {
        SCOPED_TRACE(describe(c));
        const Dense a = with_unread_nan(c.triangle, random.dominant(c.order, c.order));
        const Dense x = random.matrix(c.shape().rows, c.shape().cols);
        const Dense b = multiply_from(c.side, read_as(c.triangle, a), x);
        run(random, [&]<class T>(Device<T>& device) {
          const View<const T> triangle = device.input(a);
          const auto out = device.output(x);
          device->trmm(c.side, c.triangle, triangle, out.view());
          EXPECT_TRUE(near(out.read(), b, random.type().tolerance(c.order)));
          device->trsm(c.side, c.triangle, triangle, out.view());
          EXPECT_TRUE(near(out.read(), x, random.type().tolerance(c.order)));
        });
      }
    }
  });
}

TEST_P(Conformance, TrsmWithTinyAndHugeDiagonals) {
  for_each_type(12, [&](Random& random) {
    const auto sizes = [&] { return Shape{random.between(1, 40), random.pick<Index>({1, 3, 35})}; };
    for (const double scale : {random.type().subnormal(), random.type().huge()}) {
      for (const TriangularCase& c : triangular_cases(sizes)) {
        if (c.triangle.diagonal == Diagonal::unit) continue;
        SCOPED_TRACE(describe(c));
        MESHLA_TRACE(scale);
        // Whole multiples of a power of two, so that no digit is lost to underflow.
        const Dense a = select({-1, 1}, Dense(c.order, c.order, scale), 0);
        const Dense x = random.integers(c.shape().rows, c.shape().cols);
        const Dense b = multiply_from(c.side, read_as(c.triangle, a), x);
        run(random, [&]<class T>(Device<T>& device) {
          const auto out = device.output(b);
          device->trsm(c.side, c.triangle, device.input(a), out.view());
          EXPECT_TRUE(near(out.read(), x, random.type().tolerance(c.order)));
        });
      }
    }
  });
}

// Multiplying by an inverse would leave a residual as large as the condition number.
TEST_P(Conformance, TrsmIsBackwardStable) {
  for_each_type(13, [&](Random& random) {
    for (const TriangularCase& c : triangular_cases([] { return Shape{20, 11}; })) {
      SCOPED_TRACE(describe(c));
      const Dense a =
          select(Mask::diagonal(), Dense(c.order, c.order, 0.125), random.matrix(c.order, c.order));
      const Dense operand = read_as(c.triangle, a);
      const Dense b = multiply_from(c.side, operand, random.matrix(c.shape().rows, c.shape().cols));
      run(random, [&]<class T>(Device<T>& device) {
        const auto out = device.output(b);
        device->trsm(c.side, c.triangle, device.input(a), out.view());
        const Dense x = out.read();
        EXPECT_TRUE(near(multiply_from(c.side, operand, x), b,
                         random.type().tolerance(c.order) * x.largest_magnitude()));
      });
    }
  });
}

}  // namespace
}  // namespace meshla::test
